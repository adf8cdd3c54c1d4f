// Numbers, times and names as people read them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const WHOLE = new Intl.NumberFormat("en");
// Controls, and the marks that would make a name look like another by reordering it.
const HIDDEN = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export const number = (value) => WHOLE.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (fraction) => `${Math.round(fraction * 100)}%`;
export const memory = (megabytes) => bytes(megabytes * 2 ** 20);
export const share = (part, whole) => (whole > 0 ? part / whole : 0);

export function bytes(count) {
  const step = Math.min(Math.floor(Math.log2(count || 1) / 10), UNITS.length - 1);
  const value = count / 1024 ** step;
  return `${Number(value.toFixed(value < 100 ? 1 : 0))} ${UNITS[step]}`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  const shown = parts.slice(first, first + 2).filter(([count]) => count > 0);
  return shown.map((part) => part.join(" ")).join(" ");
}

/** In the browser's time zone. */
export function moment(ms) {
  const date = new Date(ms);
  if (!ms || Number.isNaN(date.getTime())) return "";
  const two = (value) => String(value).padStart(2, "0");
  const day = [date.getFullYear(), two(date.getMonth() + 1), two(date.getDate())];
  return `${day.join("-")} ${[date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":")}`;
}

export function visible(text) {
  const code = (mark) => mark.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.replace(HIDDEN, (mark) => `‹U+${code(mark)}›`);
}

/** As `ls -l` shows the status that WebHDFS gives. */
export function mode({ permission, type, aclBit }) {
  const bits = parseInt(permission, 8);
  const letters = [..."rwxrwxrwx"].map((letter, place) => (bits & (0o400 >> place) ? letter : "-"));
  if (bits & 0o1000) letters[8] = bits & 1 ? "t" : "T";
  return `${type === "DIRECTORY" ? "d" : "-"}${letters.join("")}${aclBit ? "+" : ""}`;
}
