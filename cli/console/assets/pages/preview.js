// The start of a file: as a table if it has records, and otherwise as text or bytes.

import { get } from "../api.js";
import { guessDelimiter, parse } from "../csv.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { badge, button, card, empty, hint, notice, table } from "../widgets.js";

const MAX_ROWS = 500;
const MAX_COLUMNS = 100;
const BYTES_IN_A_LINE = 16;

export async function preview({ view, path, signal }) {
  const { format, codec, text, bytes, isCut, fault } = await get("preview", { path }, signal);
  const suffix = (codec ? path.replace(/\.\w+$/, "") : path).match(/\.(csv|tsv)$/i)?.[1].toUpperCase();
  const [title, tabulate] = {
    text: suffix ? [suffix, () => delimited(text, suffix === "TSV")] : ["Text"],
    sequence: ["SequenceFile", keysAndValues],
    avro: ["Avro", records],
    binary: ["Binary"],
  }[format];
  const grid = text && tabulate?.(text);
  const [extent, body] = [h("div.grow"), h("div.preview")];
  let isTable = Boolean(grid);

  function draw() {
    if (isTable) {
      const rows = grid.rows.slice(0, MAX_ROWS);
      const columns = grid.titles.slice(0, MAX_COLUMNS).map((name, place) => [name || "–", (row) => h("bdi", [row[place]]), "cell"]);
      const isPart = isCut || grid.rows.length > MAX_ROWS;
      const narrowed = grid.titles.length > MAX_COLUMNS && `, in the first ${MAX_COLUMNS} columns`;
      fill(extent, hint(isPart && "The first ", counted(rows.length, "row"), narrowed));
      fill(body, table([["#", (_, index) => index + 1, "number.muted"], ...columns], rows, "There are no rows."));
    } else {
      const shown = format === "binary" ? hexadecimal(bytes) : text;
      fill(extent, hint(isCut && "Only the start is shown. Download the file for the rest."));
      fill(body, shown ? h("pre", { tabindex: 0, "aria-label": "Contents" }, shown) : !fault && empty("This file is empty."));
    }
  }
  const toggle = button("Show as text", () => {
    isTable = !isTable;
    toggle.textContent = isTable ? "Show as text" : "Show as table";
    draw();
  });
  draw();
  fill(
    view,
    fault && notice("warning", text ? "The rest cannot be shown: " : "It cannot be shown: ", fault),
    card(null, h("div.toolbar", badge(title, "note"), codec && badge(`.${codec}`), extent, grid && toggle), body),
  );
}

/** Enough for the titles, and to tell that there are more rows than are shown. */
const linesOf = (text) => text.replace(/\n$/, "").split("\n", MAX_ROWS + 2);

function delimited(file, hasTabs) {
  // Spreadsheets start a file with a byte order mark.
  const text = file.replace(/^\ufeff/, "");
  // Hadoop's jobs write tabs and quote nothing, so there a quote is an ordinary letter.
  const [titles = [], ...rows] = hasTabs
    ? linesOf(text).map((line) => line.replace(/\r$/, "").split("\t"))
    : parse(text, guessDelimiter(text), MAX_ROWS + 2);
  const width = Math.max(titles.length, ...rows.map((row) => row.length));
  return { titles: Array.from({ length: width }, (_, place) => titles[place]), rows };
}

function keysAndValues(text) {
  return { titles: ["Key", "Value"], rows: linesOf(text).map((line) => line.match(/^([^\t]*)\t?(.*)$/s).slice(1)) };
}

/** Null unless each line is a record. Numbers keep their digits, which a long would otherwise lose. */
function records(text) {
  const exact = (_, value, context) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value);
  const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value) && !value.rawJSON;
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  let values;
  try {
    values = linesOf(text).map((line) => JSON.parse(line, exact));
  } catch {
    return null;
  }
  if (!values.every(isRecord)) return null;
  const titles = [...new Set(values.flatMap(Object.keys))];
  return { titles, rows: values.map((value) => titles.map((title) => shown(value[title]))) };
}

function hexadecimal(bytes) {
  const digits = (value, width) => value.toString(16).padStart(width, "0");
  const letter = (byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "·");
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += BYTES_IN_A_LINE) {
    const line = bytes.slice(offset, offset + BYTES_IN_A_LINE);
    const pairs = line.map((byte) => digits(byte, 2)).join(" ");
    lines.push(`${digits(offset, 8)}  ${pairs.padEnd(BYTES_IN_A_LINE * 3)} ${line.map(letter).join("")}`);
  }
  return lines.join("\n");
}
