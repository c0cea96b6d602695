// @ts-check
// The arena: live answers, the frames' views, whole-list votes and the schedule's rows.

const POLL_MS = 250;
const RETRY_MS = 2000;

/** @typedef {{ phase: string, note: string, slots: Record<string, Record<string, string>> }} Live */

/**
 * Keeps a text that is scrolled to its end there.
 * @param {Element} element
 * @param {string} text
 */
function show(element, text) {
  if (element.textContent === text) return;
  const follows = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
  element.textContent = text;
  if (follows) element.scrollTop = element.scrollHeight;
}

/**
 * What has ended is drawn by the server, so the page loads again when the phase changes.
 * @param {HTMLElement} watched
 */
async function follow(watched) {
  const response = await fetch(watched.dataset.follow ?? "").catch(() => null);
  /** @type {Live | null} */
  const live = response?.ok ? await response.json().catch(() => null) : null;
  show(watched, live?.note ?? "The dashboard does not answer.");
  if (live && live.phase !== watched.dataset.phase) return location.reload();
  for (const [id, parts] of Object.entries(live?.slots ?? {})) {
    const slot = document.getElementById(id);
    slot?.setAttribute("data-state", parts.kind ?? "");
    for (const element of slot?.querySelectorAll("[data-part]") ?? []) {
      show(element, parts[element.getAttribute("data-part") ?? ""] ?? "");
    }
  }
  setTimeout(follow, live ? POLL_MS : RETRY_MS, watched);
}

/** A frame gets its address here, so that it loads once and with its margin. */
function loadFrames() {
  const chosen = document.querySelector("input[name=margin]:checked");
  const margin = chosen instanceof HTMLInputElement ? chosen.value : "0";
  for (const frame of document.querySelectorAll("iframe")) {
    const source = `${frame.dataset.source}&margin=${margin}`;
    if (frame.getAttribute("src") !== source) frame.setAttribute("src", source);
  }
}

/**
 * Remembers a choice from page to page, for as long as the tab is open.
 * @param {HTMLInputElement | HTMLSelectElement} field
 */
function keep(field) {
  const kept = sessionStorage.getItem(field.name);
  if (field instanceof HTMLInputElement && field.type === "radio") field.checked ||= field.value === kept;
  else if (field instanceof HTMLInputElement) field.value = kept ?? field.value;
  else if ([...field.options].some((option) => option.value === kept)) field.value = kept ?? "";
  field.addEventListener("change", () => sessionStorage.setItem(field.name, field.value));
}

/** @param {HTMLButtonElement} button */
function act(button) {
  const row = button.closest("tr");
  const { all, move } = button.dataset;
  if (all !== undefined) {
    for (const radio of button.closest("fieldset")?.querySelectorAll("input") ?? []) {
      radio.checked = radio.value === all;
    }
  }
  if (!row) return;
  if (move === "up") row.previousElementSibling?.before(row);
  if (move === "down") row.nextElementSibling?.after(row);
  if (move === "remove" && row.parentElement?.children.length !== 1) row.remove();
  if (move === "copy") {
    const copy = /** @type {HTMLElement} */ (row.cloneNode(true));
    const choice = copy.querySelector("select");
    if (choice) choice.value = row.querySelector("select")?.value ?? "";
    row.after(copy);
  }
  button.focus();
}

for (const field of document.querySelectorAll("[data-keep]")) {
  if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) keep(field);
}
document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.type === "button") act(target);
});
document.addEventListener("change", loadFrames);
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  const form = /** @type {HTMLFormElement} */ (event.target);
  // A second click would start a second round, and pay for it.
  if (form.ariaBusy === "true" || (question && !confirm(question))) event.preventDefault();
  else form.ariaBusy = "true";
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  loadFrames();
});
const watched = document.querySelector("[data-follow]");
if (watched instanceof HTMLElement) follow(watched);
