// @ts-check
// Made-up results, as the file that `llmfleet export --format fleet` writes.

import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";

const QUANTS = { Q4_K_M: 0.6, Q6_K: 0.82, Q8_0: 1.06, F16: 2 };
const CHIPS = ["M2", "M3 Pro", "M3 Ultra", "M4", "M4 Max", "M5 Max"];

/** Stands in for chance, so that every run has the same figures. @param {number} seed */
const wobble = (seed) => Math.abs(Math.sin(seed * 12.9898) * 43758.5453) % 1;

/** @typedef {ReturnType<typeof machine>} Machine */

/** @param {number} number */
function machine(number) {
  const [chip, size] = [CHIPS[number % CHIPS.length], Math.floor(number / CHIPS.length)];
  const gb = 32 << size;
  const gbps = 100 + 110 * (number % CHIPS.length) + 20 * size;
  const hardware = { chip: `Apple ${chip}`, memory_bytes: gb * 2 ** 30, memory_bandwidth_gbps: gbps };
  const profile = `${chip?.toLowerCase().replace(" ", "-")}-${gb}gb`;
  return { id: randomUUID(), name: `lab-${number}`, profile, hardware };
}

/** @param {number} median */
const spread = (median) => ({ n: 3, median, mean: median, sd: median * 0.02, min: median, max: median });

/** @param {string} label @param {number} digit */
const taskId = (label, digit) => ({ label, digest: String(digit).repeat(32) });

/** @param {string} task @param {number} seed @param {number} skill */
function scores(task, seed, skill) {
  const items = Array.from({ length: 30 }, (_, item) => {
    const isRight = wobble(item + seed) < skill;
    const tags = { category: ["algebra", "logic", "units"][item % 3], difficulty: item < 15 ? "easy" : "hard" };
    const outcome = isRight ? "right" : "wrong";
    return { id: `q${item}`, outcome, score: Number(isRight), tags, response: `It is ${item}.` };
  });
  return { scores: { task, is_public: true, items } };
}

/** @param {string} reference @param {number} kl @param {number | null} top_k */
function divergence(reference, kl, top_k) {
  const chunks = [0.8, 1.1, 1, 1.1].map((share) => ({
    tokens: 255,
    kl: 255 * kl * share,
    same_top: Math.round(255 * (1 - Math.sqrt(kl * share) / 2)),
    logprob: -600 - 255 * kl * share,
    reference_logprob: -600,
  }));
  const [hash, effort] = ["a".repeat(64), { requests: 4, prompt_tokens: 2048, output_tokens: 0 }];
  const test = { reference, text: hash, context: 512, chunks: 4, effort };
  return { divergence: { test, reference_sha256: hash, top_k, chunks } };
}

/**
 * Every variant has a speed on every machine, and three scores. The smallest lead the charts, so only they also
 * have a long prompt, a second night and a speculative pair.
 * @param {string} path
 * @param {{variants: number, profiles: number}} size
 */
export function writeResults(path, { variants, profiles }) {
  const machines = Array.from({ length: profiles }, (_, number) => machine(number));
  const sweeps = [randomUUID(), randomUUID()];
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
    const price = quant === "F16" ? { input: billions / 50, output: billions / 10 } : null;
    /** @type {(night: number, own: Machine | null, test: object, evidence: object, settings?: object) => void} */
    const add = (night, own, test, evidence, settings = {}) => {
      const at = `2026-12-${10 + night}T02:00:00Z`;
      const placement = own ? { profile: own.profile } : { pooled: { needs: [], machine: null } };
      const cell = { variant_key: `${id}-${quant.toLowerCase()}`, runtime: "llama.cpp", settings, placement, test };
      const stamp = { basis: { method: 1, model: cell.variant_key }, machine: own };
      const round = { id: randomUUID(), sweep: sweeps[night], cell, model, stamp, opened_at: at, price };
      const sized = { ...round, weight_bytes: Math.round(weights) };
      results.push({ result: { round: sized, closed_at: at, ending: "completed", evidence } });
    };
    for (const [place, own] of machines.entries()) {
      /** @type {(night: number, n_prompt: number, settings?: object, accepted?: number) => void} */
      const time = (night, n_prompt, settings, accepted) => {
        const [chance, gbps] = [wobble(results.length), own.hardware.memory_bandwidth_gbps];
        const mbu = (0.55 + 0.3 * wobble(number + place)) * (1 - n_prompt / 30000) * (1 + chance / 100);
        const prefill = (gbps * 20) / billions;
        const figures = {
          runs: 3,
          tg_tps: spread(((gbps * 1e9 * mbu) / weights) * (accepted ? accepted / 45 : 1)),
          pp_tps: spread(prefill),
          ttft_ms: spread((1000 * n_prompt) / prefill),
          mbu: accepted ? null : spread(mbu),
          drafts: accepted ? { drafted: 100, accepted } : null,
          peak_memory: { host_bytes: Math.round(weights * 1.2) },
          marks: chance > 0.95 ? ["on_battery"] : [],
        };
        add(night, own, { speed: { n_prompt, n_gen: 128 } }, { reported_speed: { runs: [], figures } }, settings);
      };
      time(1, 1024);
      if (billions > 1) continue;
      time(0, 1024);
      time(1, 4096);
      if (quant !== "F16" || place > 0) continue;
      for (const [prompts, accepted] of Object.entries({ prose: 40, code: 70, edit: 90 })) {
        time(1, 256, { prompts });
        time(1, 256, { prompts, draft: `${id}-q4_k_m` }, accepted);
      }
    }
    for (const [digit, task] of ["arithmetic", "code", "korean"].entries()) {
      add(
        0,
        null,
        { suite: taskId(task, digit) },
        scores(task, digit * 100 + number, 0.25 + billions / 70 + bytes / 30),
      );
    }
    if (quant === "F16") continue;
    const [reference, kl] = [`${id}-f16`, 0.003 / bytes ** 6 / Math.sqrt(billions)];
    add(0, null, { divergence: taskId(`kl:${reference}`, 3) }, divergence(reference, kl, family % 8 === 1 ? 64 : null));
  }
  const lines = [{ llmfleet_export: 1 }, ...results, { parcels: results.length }];
  writeFileSync(path, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
}
