// Renaming, removing and restoring a path, from its own page or from its row in a folder.

import { hdfs, post, rename } from "../api.js";
import { ask, toast } from "../dialogs.js";
import { h } from "../dom.js";
import { isInSnapshot, join, nameOf, parentOf } from "../paths.js";
import { field, named, textInput } from "../widgets.js";
import { askToDelete, askToRestore, originOf } from "./trash.js";

/** Those that `path` allows. After one, `then` is given the path to show in its place. */
export function changesTo(path, me, then) {
  if (isInSnapshot(path)) return [];
  const leaving = (question) => async () => (await question()) && then(parentOf(path));
  const origin = originOf(path, me);
  if (origin) {
    return [
      { verb: "Restore", symbol: "restore", start: leaving(() => askToRestore(path, origin)) },
      { verb: "Delete", symbol: "trash", key: "Delete", start: leaving(() => askToDelete(path)) },
    ];
  }
  return [
    { verb: "Rename", symbol: "rename", key: "r", start: () => askToRename(path, then) },
    { verb: "Remove", symbol: "trash", key: "Delete", start: leaving(() => askToDiscard(path)) },
  ];
}

async function askToRename(path, then) {
  let target;
  const isDone = await ask({
    title: "Rename or move",
    content: field("New name, or a whole path", textInput("name", nameOf(path), { required: true })),
    verb: "Rename",
    act: ({ name }) => rename(path, (target = join(name.startsWith("/") ? "" : parentOf(path), name))),
  });
  if (isDone) then(target);
}

function askToDiscard(path) {
  return ask({
    title: "Remove it?",
    content: [
      h("p", named(path), " goes to your trash, from where you can restore it."),
      h("label.check", h("input", { type: "checkbox", name: "skipsTrash" }), "Skip the trash, and delete it for good"),
    ],
    verb: "Remove",
    isGrave: true,
    act: async ({ skipsTrash }) => {
      await (skipsTrash ? hdfs("DELETE", "DELETE", path, { recursive: true }) : post("discard", { path }));
      toast("good", named(nameOf(path)), skipsTrash ? " is deleted." : " is in the trash.");
    },
  });
}
