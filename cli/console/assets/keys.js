// Keyboard shortcuts. Everything can also be reached with Tab.

import { show } from "./dialogs.js";
import { h } from "./dom.js";
import { button } from "./widgets.js";

const STEPS = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };
/** These act on the row that has the focus, and only otherwise on what the page shows. */
const ROW_KEYS = ["d", "r", "Delete"];
const HELP = [
  ["j k", "Next and previous row, as with the arrows"],
  ["Enter", "Open the row"],
  ["/", "Search, or jump to a name"],
  ["[ ]", "Previous and next page"],
  ["Backspace", "Up one folder"],
  ["u", "Upload"],
  ["n", "New folder"],
  ["d", "Download"],
  ["r", "Rename"],
  ["Delete", "Remove"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

export function showHelp() {
  const sections = [...document.querySelectorAll("[data-go]")];
  const goes = sections.map((link) => [`g ${link.dataset.go}`, `Go to ${link.textContent}`]);
  const line = ([keys, what]) => h("div", h("dt", keys.split(" ").map((key) => h("kbd", key))), h("dd", what));
  show("Keyboard shortcuts", (close) => [
    h("dl.shortcuts", [...goes, ...HELP].map(line)),
    h("div.actions", button("Close", close)),
  ]);
}

function moveRow(step) {
  const rows = [...document.querySelectorAll("main .row-link")];
  const current = rows.indexOf(document.activeElement.closest("tr")?.querySelector(".row-link"));
  const next = rows[current < 0 ? 0 : current + step];
  next?.focus();
  return Boolean(next);
}

function press(attribute, key, within = document) {
  const target = within.querySelector(`[${attribute}="${CSS.escape(key)}"]`);
  target?.click();
  return Boolean(target);
}

/** Returns whether the key was used. */
function handle({ key, target }, previousKey) {
  if (target.matches("[data-search]") && (key === "ArrowDown" || key === "Enter")) return moveRow(1);
  if (target.matches("input, textarea, select")) return false;
  if (previousKey === "g") return press("data-go", key);
  const row = target.closest("tr");
  if (row && ROW_KEYS.includes(key)) return press("data-row-key", key, row);
  // Elsewhere the arrows go on scrolling.
  if (key in STEPS) return (key.length === 1 || row) && moveRow(STEPS[key]);
  const search = key === "/" && document.querySelector("[data-search]");
  if (search) search.focus();
  return search || press("data-key", key);
}

export function listenToKeys() {
  let previousKey;
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    if (handle(event, previousKey)) event.preventDefault();
    previousKey = event.target.matches("input, textarea") ? null : event.key;
  });
}
