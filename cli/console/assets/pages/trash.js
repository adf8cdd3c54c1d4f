// The user's trash, and the ways out of it.

import { get, hdfs, rename } from "../api.js";
import { ask, toast } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { bytes, duration } from "../format.js";
import { icon } from "../icons.js";
import { fileAddress, join, names, parentOf } from "../paths.js";
import { button, card, field, heading, iconButton, named, notice, rowLink, table, textInput } from "../widgets.js";

/** What the trash adds to a name that it has already. */
const ADDED_TIME = /(?<=[^/])\d{13}(?=\/|$)/g;

/** Where a path in the user's trash came from, or null for any other. */
export function originOf(path, me) {
  const root = join(me.home, ".Trash");
  const rest = path.startsWith(`${root}/`) ? names(path.slice(root.length)).slice(1) : [];
  return rest.length ? join(...rest) : null;
}

export function askToRestore(path, origin) {
  const bare = origin.replace(ADDED_TIME, "");
  return ask({
    title: "Restore from the trash",
    content: [
      field("Restore to", textInput("target", origin, { required: true, pattern: "/.+" })),
      bare !== origin && h("p.hint", "If the trash added the number, it was ", named(bare), "."),
    ],
    verb: "Restore",
    act: async ({ target }) => {
      await hdfs("PUT", "MKDIRS", parentOf(target));
      await rename(path, target);
      toast("good", "Restored to ", h("a", { href: fileAddress(target) }, named(target)));
    },
  });
}

export function askToDelete(path) {
  return ask({
    title: "Delete it for good?",
    content: h("p", named(path), " cannot be brought back."),
    verb: "Delete",
    isGrave: true,
    act: () => hdfs("DELETE", "DELETE", path, { recursive: true }),
  });
}

export async function trash({ view, signal, reload }) {
  const { root, keptMs, items, isCut } = await get("trash", {}, signal);
  const reloadAfter = (question) => async () => (await question()) && reload();
  const removed = ({ path }) => {
    const [checkpoint] = names(path.slice(root.length));
    const parts = checkpoint.match(/^(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)/);
    return parts ? `Before 20${parts.slice(1, 4).join("-")} ${parts.slice(4).join(":")}` : "Since the last checkpoint";
  };
  const tools = ({ path, original }) =>
    h(
      "div.actions",
      button("Restore", reloadAfter(() => askToRestore(path, original)), { symbol: "restore" }),
      iconButton("trash", `Delete ${original} for good`, reloadAfter(() => askToDelete(path)), "Delete"),
    );
  const columns = [
    ["Was at", ({ path, original, isFolder }) => rowLink(fileAddress(path), icon(isFolder ? "folder" : "file"), named(original)), "name"],
    ["Size", ({ isFolder, length }) => !isFolder && bytes(length), "number"],
    ["Removed", removed, "muted"],
    ["", tools, "tools"],
  ];
  fill(
    view,
    heading("Trash", keptMs ? `What you remove is kept here for at least ${duration(keptMs)}.` : "This cluster keeps no trash."),
    isCut && notice("note", "There is more. ", h("a", { href: fileAddress(root) }, "Browse the whole trash"), ", and restore from there."),
    card(null, table(columns, items, "The trash is empty.")),
  );
}
