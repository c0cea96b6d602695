// @ts-check
// Made-up results, as the file that `llmfleet export --format fleet` writes.

import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";

const QUANTS = { Q4_K_M: 0.6, Q6_K: 0.82, Q8_0: 1.06, F16: 2 };
const CHIPS = ["M2", "M3 Pro", "M3 Ultra", "M4", "M4 Max", "M5 Max"];

/** Stands in for chance, so that every run has the same figures. @param {number} seed */
const wobble = (seed) => Math.abs(Math.sin(seed * 12.9898) * 43758.5453) % 1;

/** @param {number} number */
function machine(number) {
  const [chip, size] = [CHIPS[number % CHIPS.length], Math.floor(number / CHIPS.length)];
  const gb = 32 << size;
  const gbps = 100 + 110 * (number % CHIPS.length) + 20 * size;
  const hardware = { chip: `Apple ${chip}`, memory_bytes: gb * 2 ** 30, memory_bandwidth_gbps: gbps };
  const profile = `${chip?.toLowerCase().replace(" ", "-")}-${gb}gb`;
  return { id: randomUUID(), name: `lab-${number}`, profile, hardware };
}

/**
 * @param {string} path
 * @param {{variants: number, profiles: number, prompts: number[], nights: number}} size
 */
export function writeResults(path, { variants, profiles, prompts, nights }) {
  const machines = Array.from({ length: profiles }, (_, number) => machine(number));
  const sweeps = Array.from({ length: nights }, () => randomUUID());
  /** @type {object[]} */
  const results = [];
  for (let number = 0; number < variants; number++) {
    const [quant, bytes] = Object.entries(QUANTS)[number % 4] ?? ["", 1];
    const family = Math.floor(number / 4);
    const billions = 1 + ((family * 7) % 40);
    const weights = billions * bytes * 1e9;
    const id = `model-${family}-${billions}b`;
    const about = { company: `Company ${family % 5}`, launch_date: `2026-${10 + (family % 3)}-${10 + (family % 19)}` };
    const model = { model_id: id, format: "gguf", quant, tier: quant, about };
    /** @type {(night: number, own: ReturnType<typeof machine> | null, test: object, evidence: object) => void} */
    const add = (night, own, test, evidence) => {
      const at = `2026-12-${10 + night}T02:00:00Z`;
      const placement = own ? { profile: own.profile } : { pooled: { needs: [], machine: null } };
      const cell = { variant_key: `${id}-${quant.toLowerCase()}`, runtime: "llama.cpp", settings: {}, placement, test };
      const stamp = { basis: { method: 1, model: cell.variant_key }, machine: own };
      const round = {
        id: randomUUID(),
        sweep: sweeps[night],
        cell,
        model,
        stamp,
        opened_at: at,
        weight_bytes: Math.round(weights),
      };
      results.push({ result: { round, closed_at: at, ending: "completed", evidence } });
    };
    for (const [place, own] of machines.entries()) {
      for (let night = 0; night < nights; night++) {
        for (const n_prompt of prompts) {
          const [chance, gbps] = [wobble(results.length), own.hardware.memory_bandwidth_gbps];
          const mbu = (0.55 + 0.3 * wobble(number + place)) * (1 - n_prompt / 30000) * (1 + chance / 100);
          const spread = (/** @type {number} */ median) => ({
            n: 3,
            median,
            mean: median,
            sd: median * 0.02,
            min: median,
            max: median,
          });
          const prefill = (gbps * 20) / billions;
          const figures = {
            runs: 3,
            tg_tps: spread((gbps * 1e9 * mbu) / weights),
            pp_tps: spread(prefill),
            ttft_ms: spread((1000 * n_prompt) / prefill),
            mbu: spread(mbu),
            peak_memory: { host_bytes: Math.round(weights * 1.2) },
            marks: chance > 0.95 ? ["on_battery"] : [],
          };
          add(night, own, { speed: { n_prompt, n_gen: 128 } }, { reported_speed: { runs: [], figures } });
        }
      }
    }
    for (const [digit, task] of ["arithmetic", "code", "korean"].entries()) {
      const items = Array.from({ length: 90 }, (_, item) => {
        const isRight = wobble(item + digit * 100 + number) < 0.25 + billions / 70 + bytes / 30;
        const tags = { category: ["algebra", "logic", "units"][item % 3], difficulty: item < 45 ? "easy" : "hard" };
        return {
          id: `q${item}`,
          outcome: isRight ? "right" : "wrong",
          score: Number(isRight),
          tags,
          response: `It is ${item}.`,
        };
      });
      const test = { suite: { label: task, digest: String(digit).repeat(32) } };
      add(0, null, test, { scores: { task, is_public: true, items } });
    }
  }
  const lines = [{ llmfleet_export: 1 }, ...results, { parcels: results.length }];
  writeFileSync(path, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
}
