// @ts-check
// Every page reads without this. It sorts published tables, and keeps the fleet's state fresh.

const REFRESH_MS = 3000;

/**
 * Rows without a value stay last, in either order.
 * @param {HTMLTableCellElement} header
 */
function sortBy(header) {
  const body = header.closest("table")?.tBodies[0];
  if (!body) return;
  const isNumber = header.classList.contains("n");
  const order = header.getAttribute("aria-sort");
  const isDescending = order ? order === "ascending" : isNumber;
  for (const other of header.parentElement?.children ?? []) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
  /** @param {HTMLTableRowElement} row */
  const key = (row) => {
    const cell = row.cells[header.cellIndex];
    return (isNumber ? cell?.dataset.v : cell?.textContent) ?? "";
  };
  const rows = [...body.rows].sort((one, other) => {
    const [a, b] = [key(one), key(other)];
    if (!a || !b) return Number(!a) - Number(!b);
    const difference = isNumber ? Number(a) - Number(b) : a.localeCompare(b, undefined, { numeric: true });
    return isDescending ? -difference : difference;
  });
  body.append(...rows);
}

/** Leaves alone a part that is being used. */
async function refresh() {
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (!document.hidden) document.querySelector("#stale")?.toggleAttribute("hidden", response?.ok === true);
  const fresh = new DOMParser().parseFromString(response?.ok ? await response.text() : "", "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    const isInUse = part.contains(document.activeElement) || part.querySelector("details[open]");
    if (!next || isInUse || next.isEqualNode(part)) continue;
    const scrolled = part.querySelector(".scroll")?.scrollLeft ?? 0;
    part.replaceWith(next);
    next.querySelector(".scroll")?.scrollTo(scrolled, 0);
  }
  setTimeout(refresh, REFRESH_MS);
}

for (const button of document.querySelectorAll("th > button.sort")) {
  const header = button.closest("th");
  if (header) button.addEventListener("click", () => sortBy(header));
}
if (document.querySelector("[data-live]")) setTimeout(refresh, REFRESH_MS);
