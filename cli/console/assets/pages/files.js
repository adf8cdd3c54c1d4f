// One file or folder: where it is, what can be done to it, and its tabs.

import { download, hdfs } from "../api.js";
import { reporting } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { bytes, mode, number } from "../format.js";
import { fileAddress, isInSnapshot, join, nameOf, names } from "../paths.js";
import { button, facts, named, notice, tabs, when } from "../widgets.js";
import { blocks } from "./blocks.js";
import { changesTo } from "./changes.js";
import { folder } from "./folder.js";
import { permissions } from "./permissions.js";
import { preview } from "./preview.js";
import { snapshots } from "./snapshots.js";

const TITLES = { contents: "Contents", preview: "Preview", blocks: "Blocks", permissions: "Permissions", snapshots: "Snapshots" };

export async function files(page) {
  const { view, params, signal } = page;
  const path = join(params.path ?? "/");
  page.setTitle(nameOf(path));
  let status;
  try {
    status = (await hdfs("GET", "GETFILESTATUS", path, {}, signal)).FileStatus;
  } catch (error) {
    if (error.status !== 403 && error.status !== 404) throw error;
    return fill(view, h("header.heading", trail(path)), notice("critical", error.message));
  }
  const isFolder = status.type === "DIRECTORY";
  const shown = isFolder ? { contents: folder, permissions, snapshots } : { preview, blocks, permissions };
  if (isInSnapshot(path)) delete shown.snapshots;
  if (nameOf(path) === ".snapshot") delete shown.permissions;
  const tab = Object.hasOwn(shown, params.tab) ? params.tab : Object.keys(shown)[0];
  const titles = Object.fromEntries(Object.keys(shown).map((name) => [name, TITLES[name]]));

  const [body, summary] = [h("div.stack"), h("div", summaryOf(status))];
  fill(
    view,
    h("header.heading", trail(path), h("div.actions", actions(page, path, isFolder))),
    summary,
    tabs("Views of this path", titles, tab, (name) => fileAddress(path, { tab: name })),
    body,
  );
  try {
    await shown[tab]({ ...page, view: body, path, status, setStatus: (fresh) => fill(summary, summaryOf(fresh)) });
  } catch (error) {
    fill(body, notice("critical", error.message));
  }
}

function trail(path) {
  const all = names(path);
  const crumb = (name, depth) =>
    h("a", { href: fileAddress(join(...all.slice(0, depth))), "data-key": depth === all.length - 1 && "Backspace" }, named(name));
  const above = all.length ? ["Files", ...all.slice(0, -1)] : [];
  return h("nav.trail", { "aria-label": "Path" }, above.map(crumb), h("h1", named(all.at(-1) ?? "Files")));
}

function summaryOf(status) {
  // The status of `.snapshot` is made up.
  if (status.childrenNum < 0) return null;
  const isFile = status.type === "FILE";
  return facts(
    isFile ? ["Size", h("span", { title: `${number(status.length)} bytes` }, bytes(status.length))] : ["Entries", number(status.childrenNum)],
    isFile && ["Replication", status.replication],
    ["Owner", named(status.owner)],
    ["Group", named(status.group)],
    ["Mode", h("span.mono", mode(status))],
    status.modificationTime > 0 && ["Modified", when(status.modificationTime)],
  );
}

function actions({ me }, path, isFolder) {
  const goTo = (target) => (location.hash = fileAddress(target));
  if (path === "/") return button("My home", () => goTo(me.home), { symbol: "folder" });
  return [
    !isFolder && button("Download", reporting(() => download(path)), { symbol: "download", tone: "primary", key: "d" }),
    changesTo(path, me, goTo).map(({ verb, start, symbol, key }) => button(verb, start, { symbol, key })),
  ];
}
