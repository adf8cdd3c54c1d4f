// Who reads and writes which files now.

import { get } from "../api.js";
import { fill, h, update } from "../dom.js";
import { number } from "../format.js";
import { badge, card, heading, hint, named, pathLink, searchBox, table, when } from "../widgets.js";

const REFRESH_MS = 2000;
const MAX_SHOWN = 500;
const COLUMNS = [
  ["Mode", ({ isWriting }) => (isWriting ? badge("write", "warning") : badge("read", "note"))],
  ["Path", ({ path }) => pathLink(path), "name"],
  ["User", ({ user }) => named(user)],
  ["From", ({ address, client }) => h("span", { title: client }, address), "muted"],
  ["Since", ({ sinceMs }) => when(sinceMs), "muted"],
];

export function openFiles({ view, signal, poll }) {
  const list = card();
  let [reply, wanted] = [null, ""];
  function draw() {
    const found = reply.openings.filter(({ path, user }) => `${path}\n${user}`.toLowerCase().includes(wanted));
    const isCut = reply.isCut || found.length > MAX_SHOWN;
    const shown = found.slice(0, MAX_SHOWN);
    update(list, table(COLUMNS, shown, "No such file is open."), isCut && h("div.toolbar", hint(`Only ${number(shown.length)} are shown.`)));
  }
  const search = searchBox("Find a path or user", "", (text) => draw((wanted = text.toLowerCase())));
  fill(view, heading("Open files", "Files that you own or may read. A single short read is not seen.", search), list);
  return poll(async () => draw((reply = await get("open-files", { path: "/" }, signal))), REFRESH_MS);
}
