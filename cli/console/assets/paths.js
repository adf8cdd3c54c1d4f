// HDFS paths, and the addresses of the console's pages.

export const names = (path) => path.split("/").filter(Boolean);
export const join = (...parts) => `/${parts.flatMap(names).join("/")}`;
export const nameOf = (path) => names(path).at(-1) ?? "/";
export const parentOf = (path) => join(...names(path).slice(0, -1));
export const isInSnapshot = (path) => names(path).includes(".snapshot");

/** A browser resolves dots in a URL, which would lead out of WebHDFS and to another route. */
export function inUrl(path) {
  if (names(path).some((name) => name === "." || name === "..")) {
    throw Object.assign(new Error("A path cannot have . or .. in it."), { status: 400 });
  }
  return `/${names(path).map(encodeURIComponent).join("/")}`;
}

/** Leaves out what is empty. */
export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
}

export function address(page, values = {}) {
  const text = query(values).toString().replaceAll("%2F", "/");
  return `#/${page}${text && `?${text}`}`;
}

export const fileAddress = (path, values) => address("files", { path, ...values });

/**
 * A listing starts after a name. This is one that comes just before `name`. As in Hadoop, names are
 * in the order of their signed bytes, which starts with U+0080 and ends with U+007F.
 */
export function justBefore(name) {
  const letters = [...name];
  const last = letters.pop()?.codePointAt(0);
  if (!last || last === 0x80) return letters.join("");
  return letters.join("") + String.fromCodePoint(last === 0xe000 ? 0xd7ff : last - 1, 0x7f, 0x7f);
}
