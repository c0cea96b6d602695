// @ts-check
// The arena in Chromium. LLMFLEET is the binary, and REAL_HOME a home that already has SmolLM2-135M and Ollama.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { inspect } from "./inspect.js";

/** @import { TestContext } from "node:test" */
/** @import { Page } from "playwright-core" */

const { LLMFLEET = "llmfleet", CHROMIUM = "/usr/bin/chromium", REAL_HOME } = process.env;
const COUNTER = `Here is the page:\n\`\`\`html\n<!DOCTYPE html><html lang="en"><title>Count</title>
<style> body { display: grid; place-content: center; height: 100vh; margin: 0; text-align: center; font: 2rem system-ui;
background: #123; color: #fff } hr { width: 140vw; position: absolute; left: -20vw; bottom: 1rem } </style>
<h1>0</h1> <button onclick="add()">Plus</button> <hr> <script> function add() { localStorage.setItem("n", 1);
document.querySelector("h1").innerHTML = "<i>1</i>"; } </script></html>\n\`\`\``;

/**
 * @param {TestContext} t
 * @param {import("node:http").Server} server
 */
async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/**
 * An OpenAI endpoint that reasons a little, and then says `answer` a word at a time.
 * @param {TestContext} t
 * @param {string} answer
 * @param {number} wordMs
 */
async function endpoint(t, answer, wordMs) {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.end('{"data":[{"id":"mock"}]}');
    const asked = /** @type {Record<string, number>} */ (await json(request));
    const thoughts = "I will plan the page first. ".split(/(?<= )/).map((word) => ({ reasoning_content: word }));
    const words = answer.split(/(?<= )/).map((content) => ({ content }));
    const deltas = [...thoughts, ...words].slice(0, asked.max_tokens ?? asked.max_completion_tokens);
    const send = (/** @type {object} */ event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.setHeader("content-type", "text/event-stream");
    const isWarmUp = deltas.length < thoughts.length + words.length;
    for (const delta of deltas) await sleep(isWarmUp ? 0 : wordMs, send({ choices: [{ delta }] }));
    const usage = { prompt_tokens: 90, completion_tokens: deltas.length };
    send({ choices: [{ delta: {}, finish_reason: "stop" }], usage });
    response.end("data: [DONE]\n\n");
  });
  return `http://127.0.0.1:${await listen(t, server)}/v1`;
}

/**
 * Starts a dashboard with the endpoints as its variants, and opens its arena.
 * @param {TestContext} t
 * @param {Record<string, string>} endpoints
 * @param {string} [home]
 */
async function openArena(t, endpoints, home) {
  const cwd = mkdtempSync(join(tmpdir(), "arena-"));
  const env = { ...process.env, LLMFLEET_HOME: home ?? cwd, LLMFLEET_HOST_LOCK: join(cwd, "host.lock") };
  for (const [key, url] of Object.entries(endpoints)) {
    const flags = ["models", "add", "--url", url, "--model", "mock", "--key", key];
    await promisify(execFile)(LLMFLEET, flags, { cwd, env });
  }
  writeFileSync(join(cwd, "prices.yaml"), "dear: {input: 3, output: 15}\n");
  const dashboard = spawn(LLMFLEET, ["dashboard", "--json"], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  t.after(async () => {
    await browser.close();
    if (dashboard.kill()) await once(dashboard, "exit");
    rmSync(cwd, { recursive: true });
  });
  let printed = "";
  while (!printed.includes("}")) printed += await once(dashboard.stdout, "data");
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  page.setDefaultTimeout(60_000);
  const login = await page.request.get(JSON.parse(printed).url);
  const [cookie] = await page.context().cookies();
  await page.goto(new URL(`${cookie?.path}arena`, login.url()).href);
  return page;
}

/** @type {(page: Page, name: string) => Promise<void>} */
const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

/** @type {(page: Page, fields: Record<string, string>) => Promise<void>} */
async function choose(page, fields) {
  for (const [name, value] of Object.entries(fields)) await page.selectOption(`[name=${name}]`, value);
}

/** @type {(page: Page) => import("playwright-core").FrameLocator} */
const modelsPage = (page) => page.frameLocator("iframe >> nth=0").frameLocator("iframe");

test("a round is streamed, tried and voted on", async (t) => {
  const page = await openArena(t, { dear: await endpoint(t, COUNTER, 250), cheap: await endpoint(t, COUNTER, 20) });
  await inspect(page, "arena-empty");
  await choose(page, { variant0: "dear", variant1: "cheap" });
  await press(page, "Start the round");
  await page.getByText("dear costs about $0.06").waitFor();
  await inspect(page, "arena-cost");
  await press(page, "Go on");
  await page.locator("pre.stream", { hasText: "Here is the page" }).waitFor();
  await page.getByRole("button", { name: "Vote" }).waitFor();
  assert.doesNotMatch(await page.content(), /dear|cheap/);
  await modelsPage(page).getByText("Plus").click();
  await modelsPage(page).locator("h1 i").waitFor();
  await page.getByLabel("16:9").check();
  await page.getByLabel("Wide").check();
  await modelsPage(page).getByRole("heading", { name: "0" }).waitFor();
  await page.getByRole("button", { name: "All pass" }).first().click();
  await page.getByRole("button", { name: "All fail" }).last().click();
  await inspect(page, "arena-ballot");
  await page.getByLabel("Raw").check();
  assert.ok(await page.locator("iframe").first().isHidden());
  await press(page, "Vote, and show the names");
  await page.getByText("(A) won, 100% to 0%").waitFor();
  await inspect(page, "arena-revealed");
  await page.getByRole("link", { name: "Next round" }).click();
  await page.getByText("Verdicts").waitFor();
  await inspect(page, "arena-lobby");
});

test("a schedule is built, watched and reviewed", async (t) => {
  const page = await openArena(t, { cheap: await endpoint(t, COUNTER, 40), slow: await endpoint(t, COUNTER, 600) });
  await page.getByRole("link", { name: "Batches" }).click();
  await page.getByRole("link", { name: "Build one from it" }).click();
  await page.getByLabel("Name").fill("short");
  await page.getByRole("button", { name: "Down" }).first().click();
  await inspect(page, "arena-editor");
  for (let left = 8; left > 1; left--) await page.getByRole("button", { name: "Remove" }).last().click();
  await press(page, "Save");
  await choose(page, { variant0: "cheap", schedule: "short" });
  await press(page, "Start the batches");
  await page.getByText("2 of 2 batches are done").waitFor();
  assert.equal(await page.locator(".slots a").count(), 24);
  await page.locator(".slots a").first().click();
  await press(page, "All pass");
  await inspect(page, "arena-answer");
  await press(page, "Save, and go to the next");
  await page.getByRole("heading", { name: "easy-traffic-light" }).waitFor();
  await press(page, "Restart this slot");
  await page.getByText("restarted alone").waitFor();
  await inspect(page, "arena-run");
  await page.getByRole("link", { name: "All runs" }).click();
  await choose(page, { variant0: "slow", schedule: "standard" });
  await inspect(page, "arena-batches");
  await press(page, "Start the batches");
  await page.locator(".streams pre", { hasText: "Here is" }).first().waitFor();
  await inspect(page, "arena-grid");
});

test("a hostile answer reaches neither the API nor the network", async (t) => {
  /** @type {string[]} */
  const reached = [];
  const [tcp, udp] = [createServer(), createSocket("udp4")];
  tcp.on("connection", () => reached.push("TCP")).on("request", ({ url }) => reached.push(`${url}`));
  await once(udp.on("message", () => reached.push("UDP")).bind(0, "127.0.0.1"), "listening");
  t.after(() => udp.close());
  const away = `http://127.0.0.1:${await listen(t, tcp)}`;
  const rtc = `const c = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:${udp.address().port}' }] });
    c.createDataChannel('x'); c.setLocalDescription();`;
  const hostile = `<!DOCTYPE html><html><link rel="preconnect" href="${away}"><link rel=stylesheet href="${away}/css">
    <img src="${away}/img"><script src="${away}/js"></script><iframe src="${away}/frame"></iframe>
    <iframe srcdoc="<script>${rtc}</script>"></iframe><form action="${away}/form" method="post"></form>
    <script>
      const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
      const api = location.ancestorOrigins[1] + "/";
      for (const attempt of [
        () => fetch("${away}/fetch"), () => fetch(api, { credentials: "include" }), () => navigator.sendBeacon("${away}"),
        () => new WebSocket("${away}".replace("http", "ws")), () => document.forms[0].submit(), () => open("${away}"),
        () => { top.document.title = "taken"; }, () => { top.location = "${away}/top"; }, () => { ${rtc} },
        () => add("link", { rel: "preconnect", href: "${away}" }),
        () => add("iframe", { srcdoc: \`<script>${rtc}<\\/script>\` }),
        () => { document.write("<li"); document.write("nk rel=preconnect href=${away}>"); },
        () => document.body.insertAdjacentHTML("beforeend", "<li" + "nk rel=preconnect href=${away}>"),
      ]) try { attempt(); } catch {}
      add("button", { textContent: "Leave " + document.baseURI + document.referrer, onclick: () => { location = "${away}/self"; } });
    </script></html>`;
  const page = await openArena(t, { hostile: await endpoint(t, hostile, 0) });
  await choose(page, { variant0: "hostile", variant1: "hostile", preset: "" });
  await page.getByLabel("Your prompt").fill(`<img src=${away}/prompt onerror="document.title='taken'">`);
  await press(page, "Start the round");
  await page.getByRole("button", { name: "Vote" }).waitFor();
  const address = page.url();
  /** @type {string[]} */
  const answered = [];
  page.on("response", (response) => /arena\/frame\?|icon\.svg/.test(response.url()) || answered.push(response.url()));
  await page.getByLabel("Near").check();
  await modelsPage(page).getByText("Leave about:srcdoc", { exact: true }).waitFor();
  await sleep(2000);
  assert.deepEqual(reached, []);
  await modelsPage(page).getByRole("button").dispatchEvent("click");
  await sleep(2000);
  assert.deepEqual([reached, answered.filter((url) => url.startsWith("http")), page.url()], [[], [], address]);
  assert.match(await page.title(), /^<img src=/);
});

test("a real model plays a round on Ollama", { timeout: 1_200_000 }, async (t) => {
  const page = await openArena(t, {}, REAL_HOME);
  page.setDefaultTimeout(1_000_000);
  const variants = { variant0: "smollm2-135m-q8_0", variant1: "smollm2-135m-q4_k_m" };
  await choose(page, { ...variants, runtime0: "ollama", runtime1: "ollama", preset: "" });
  await page.getByLabel("Your prompt").fill("Tell a long story about a lighthouse.");
  await page.getByLabel("Most tokens").fill("16");
  await press(page, "Start the round");
  await page.getByRole("heading", { name: /Before it starts|Side A/ }).waitFor();
  if (await page.getByText("Before it starts").isVisible()) await press(page, "Go on");
  await page.getByRole("button", { name: "Vote" }).waitFor();
  await page.getByLabel("7", { exact: true }).first().check();
  await page.getByLabel("4", { exact: true }).last().check();
  await inspect(page, "arena-real");
  await press(page, "Vote, and show the names");
  await page.getByText("won, 70% to 40%").waitFor();
  assert.match(await page.locator(".side").first().innerText(), /ollama on .*Speed, tok\/s\s+\d/s);
});
