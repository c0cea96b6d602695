// @ts-check
// What every page must pass. SCREENSHOTS names a folder for a picture of each.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";

/** @import { Page } from "playwright-core" */

const { SCREENSHOTS } = process.env;
const LOOKS = /** @type {const} */ ([
  // Only these rules depend on the width or the colours.
  { width: 390, colorScheme: "dark", runOnly: ["color-contrast", "link-in-text-block", "scrollable-region-focusable"] },
  { width: 1280, colorScheme: "light", runOnly: undefined },
]);

/** Removes the rows, points and options that have no element of a new kind, since axe's time goes by elements. */
function dropRepeats() {
  for (const list of document.querySelectorAll("tbody, .chart svg, .legend, select")) {
    const seen = new Set();
    for (const item of [...list.children]) {
      const before = seen.size;
      for (const one of [item, ...item.querySelectorAll("*")]) {
        const kinds = [one, one.parentElement].map((own) => `${own?.tagName}.${own?.getAttribute("class")}`);
        seen.add(`${kinds} ${one.textContent === ""}`);
      }
      if (seen.size === before) item.remove();
    }
  }
}

/**
 * Narrow and dark, and then wide and light. A page that is not used afterwards is checked faster.
 * @param {Page} page @param {string} name @param {{isDone?: boolean}} [options]
 */
export async function inspect(page, name, { isDone = false } = {}) {
  for (const { width, colorScheme } of LOOKS) {
    await page.setViewportSize({ width, height: 900 });
    if (SCREENSHOTS) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(SCREENSHOTS, `${name}-${width}.png`), fullPage: true });
    }
    const fits = await page.evaluate("document.documentElement.scrollWidth <= innerWidth");
    assert.ok(fits, `${name} overflows at ${width}`);
  }
  if (isDone) await page.evaluate(dropRepeats);
  await page.evaluate(axe.source);
  for (const { width, colorScheme, runOnly } of LOOKS) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    const options = { resultTypes: ["violations"], preload: false, iframes: false, runOnly };
    /** @type {axe.Result[]} */
    const violations = await page.evaluate(`axe.run(${JSON.stringify(options)}).then((all) => all.violations)`);
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.map(({ id, nodes }) => `${name} at ${width}: ${id} in ${nodes[0]?.html}`),
      [],
    );
  }
}
