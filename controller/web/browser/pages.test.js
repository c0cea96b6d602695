// @ts-check
// Every page in Chromium. LLMFLEET is the binary, and HOSTILE_HOME a home whose names and answers are attacks.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { inspect } from "./inspect.js";
import { writeResults } from "./results.js";

/** @import { TestContext } from "node:test" */
/** @import { Page } from "playwright-core" */

const { LLMFLEET = "llmfleet", CHROMIUM = "/usr/bin/chromium", HOSTILE_HOME } = process.env;
const LLM_BENCH = fileURLToPath(new URL("../../../../shared/data/llm-bench/upstream/results", import.meta.url));
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const MOST_BYTES = 300_000;
const LISTS = [
  "index",
  "speed",
  "pairs",
  "load",
  "history",
  "quality",
  "heatmap",
  "judges",
  "answers",
  "divergence",
  "coverage",
  "fleet",
  "method",
];

/** @param {TestContext} t */
function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "llmfleet-pages-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** @param {string} home @param {string[]} words */
const llmfleet = (home, ...words) => promisify(execFile)(LLMFLEET, ["--home", home, ...words], { cwd: home });

/** Fails the test on any error, dialog, refused load or request to another site. @param {TestContext} t */
async function newPage(t) {
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    args: QUIET,
    chromiumSandbox: process.getuid?.() !== 0,
  });
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on(
    "console",
    (message) =>
      message.type() === "error" && !message.location().url.endsWith("favicon.ico") && faults.push(message.text()),
  );
  page.on("request", (request) => /^(file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()));
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** @param {TestContext} t @param {string} home */
async function logIn(t, home) {
  const dashboard = spawn(LLMFLEET, ["--home", home, "dashboard", "--json"], { cwd: home, signal: t.signal });
  dashboard.on("error", () => {});
  let printed = "";
  while (!printed.includes("}")) printed += await once(dashboard.stdout, "data");
  const page = await newPage(t);
  await page.goto(JSON.parse(printed).url, { waitUntil: "commit" });
  await page.waitForURL(/index\.html/);
  return page;
}

/**
 * Each list, and the first page of each other kind that any of them leads to.
 * @param {Page} page @param {string} name @param {(page: Page) => Promise<void>} [check]
 */
async function walk(page, name, check) {
  const pages = new Map(LISTS.map((kind) => [kind, new URL(`${kind}.html`, page.url()).href]));
  for (const [kind, url] of pages) {
    const response = await page.goto(url);
    assert.equal(response?.status(), 200, url);
    assert.ok(((await response?.body())?.length ?? 0) < MOST_BYTES, `${kind} is too heavy`);
    await check?.(page);
    for (const link of await page.$$eval("a", (links) => links.map((one) => one.href))) {
      const other = /\/(model|machine|result|sweep)\.html/.exec(link)?.[1];
      if (other && !pages.has(other)) pages.set(other, link);
    }
    await inspect(page, `${name}-${kind}`, { isDone: true });
  }
  return [...pages.keys()];
}

test("an empty store says what fills each page", async (t) => {
  await walk(await logIn(t, scratch(t)), "empty", async (page) => {
    if (!page.url().endsWith("method.html"))
      assert.match(await page.locator("main pre").first().innerText(), /^llmfleet /);
  });
});

test("llm-bench's results, in the dashboard and published", async (t) => {
  const home = scratch(t);
  await llmfleet(home, "import", LLM_BENCH, "--machine", "Apple M5 Max 128GB");
  const page = await logIn(t, home);
  assert.ok((await walk(page, "imported")).includes("result"));

  await llmfleet(home, "export", "--format", "site", "--out", "any/sub/path");
  await llmfleet(home, "export", "--format", "html", "--out", "report.html");
  await page.goto(pathToFileURL(join(home, "any/sub/path/index.html")).href);
  await page.getByRole("link", { name: "한국어" }).click();
  await page.getByRole("link", { name: "속도", exact: true }).click();
  await page.waitForLoadState();
  await page.getByRole("button", { name: "메모리" }).press("Enter");
  const memory = await page.$$eval("th[aria-sort]", ([header]) => {
    const column = /** @type {HTMLTableCellElement} */ (header).cellIndex;
    return [...(header?.closest("table")?.tBodies[0]?.rows ?? [])].map((row) =>
      Number(row.cells[column]?.dataset.v ?? 0),
    );
  });
  assert.ok(memory.length > 1);
  assert.deepEqual(
    memory,
    memory.toSorted((one, other) => other - one),
  );
  await inspect(page, "site-speed", { isDone: true });
  await page.goto(pathToFileURL(join(home, "report.html")).href);
  await inspect(page, "report", { isDone: true });
});

test("200 variants on 30 profiles", async (t) => {
  const home = scratch(t);
  writeResults(join(home, "fleet.jsonl"), { variants: 200, profiles: 30 });
  await llmfleet(home, "import", "fleet.jsonl");
  const page = await logIn(t, home);
  let seen = "";
  await walk(page, "large", async (page) => {
    seen += await page.locator("main").innerText();
  });
  for (const card of ["Against prompt length", "Over time", "Against price", "Token probabilities"])
    assert.ok(seen.includes(card), card);
  await page.goto(new URL("pairs.html?by=speculation", page.url()).href);
  await page.getByText("Drafts kept").first().waitFor();
  await inspect(page, "large-speculation", { isDone: true });
  await page.goto(new URL("speed.html", page.url()).href);
  await page.locator("select[name=variant]").selectOption({ index: 1 });
  await page.getByRole("button", { name: "Apply" }).press("Enter");
  await page.getByRole("link", { name: "Prefill" }).press("Enter");
  await page.waitForURL(/speeds-sort=.*variant=model-/);
  await page.getByText("1–25 of 30").waitFor();
});

test("hostile names and answers stay text", async (t) => {
  assert.ok(HOSTILE_HOME, "`cargo test -- --ignored` makes this home");
  let seen = "";
  await walk(await logIn(t, HOSTILE_HOME), "hostile", async (page) => {
    assert.equal(await page.locator("main :is(img, script, iframe, [onerror], [onload])").count(), 0);
    seen += await page.locator("main").innerText();
  });
  assert.match(seen, /<img src=x onerror=alert\(1\)>/);
  assert.match(seen, /<script>alert\(2\)<\/script>/);
});
