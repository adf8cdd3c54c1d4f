// The folders that take snapshots, and the snapshots of one.

import { hdfs } from "../api.js";
import { ask, reporting, show } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { icon } from "../icons.js";
import { fileAddress, join } from "../paths.js";
import { badge, button, card, empty, field, heading, hint, iconButton, named, rowLink, table, textInput, when } from "../widgets.js";

const MAX_SHOWN = 1000;
const CHANGES = { CREATE: ["added", "good"], DELETE: ["removed", "critical"], MODIFY: ["changed", "note"], RENAME: ["renamed", "warning"] };

export async function snapshotFolders({ view, signal }) {
  const folders = (await hdfs("GET", "GETSNAPSHOTTABLEDIRECTORYLIST", "/", {}, signal)).SnapshottableDirectoryList;
  const link = ({ parentFullPath, dirStatus }) => {
    const path = join(parentFullPath, dirStatus.pathSuffix);
    return rowLink(fileAddress(path, { tab: "snapshots" }), icon("folder"), named(path));
  };
  const columns = [
    ["Folder", link, "name"],
    ["Owner", ({ dirStatus }) => named(dirStatus.owner)],
    ["Snapshots", ({ snapshotNumber }) => number(snapshotNumber), "number"],
  ];
  const none = "No folder of yours takes snapshots. An administrator allows them on a folder's Snapshots tab.";
  fill(view, heading("Snapshots", "The folders that take them."), card(null, table(columns, folders, none)));
}

export async function snapshots({ view, path, status, me, signal, reload }) {
  const setting = (op) => reporting(() => hdfs("PUT", op, path).then(reload));
  if (!status.snapshotEnabled) {
    const remedy = me.isAdministrator ? button("Allow snapshots", setting("ALLOWSNAPSHOT"), { tone: "primary" }) : "An administrator can allow them.";
    return fill(view, card(null, empty("This folder takes no snapshots. ", remedy)));
  }
  const all = (await hdfs("GET", "GETSNAPSHOTLIST", path, {}, signal)).SnapshotList;
  const newest = all.sort((a, b) => b.snapshotID - a.snapshotID).slice(0, MAX_SHOWN);
  const askToTake = () =>
    ask({
      title: "Take a snapshot",
      content: field("Name, or none for the time", textInput("snapshotname")),
      verb: "Take it",
      act: (values) => hdfs("PUT", "CREATESNAPSHOT", path, values).then(reload),
    });
  const askToDelete = (snapshotname) =>
    ask({
      title: "Delete the snapshot?",
      content: h("p", "Whatever only ", named(snapshotname), " holds is lost for good."),
      verb: "Delete",
      isGrave: true,
      act: () => hdfs("DELETE", "DELETESNAPSHOT", path, { snapshotname }).then(reload),
    });
  const tools = ({ dirStatus: { pathSuffix: name } }) =>
    h(
      "div.actions",
      button("Changes since", reporting(() => showChanges(path, name))),
      iconButton("trash", `Delete ${name}`, () => askToDelete(name), "Delete"),
    );
  const columns = [
    ["Snapshot", ({ fullPath, dirStatus }) => rowLink(fileAddress(fullPath), icon("snapshots"), named(dirStatus.pathSuffix)), "name"],
    ["Taken", ({ dirStatus }) => when(dirStatus.modificationTime), "muted"],
    ["", tools, "tools"],
  ];
  const toolbar = h(
    "div.toolbar",
    h("div.grow", hint(all.length > MAX_SHOWN && `The newest ${number(MAX_SHOWN)} of `, counted(all.length, "snapshot"))),
    me.isAdministrator && !all.length && button("Disallow snapshots", setting("DISALLOWSNAPSHOT")),
    button("Take a snapshot", askToTake, { symbol: "plus", tone: "primary" }),
  );
  fill(view, card(null, toolbar, table(columns, newest, "There is no snapshot yet.")));
}

async function showChanges(path, oldsnapshotname) {
  const { diffList } = (await hdfs("GET", "GETSNAPSHOTDIFF", path, { oldsnapshotname })).SnapshotDiffReport;
  const columns = [
    ["Change", ({ type }) => badge(...CHANGES[type])],
    ["Path", ({ sourcePath, targetPath }) => [sourcePath ? named(sourcePath) : h("span.muted", "The folder itself"), targetPath && [" → ", named(targetPath)]], "name"],
  ];
  show("Changes since the snapshot", (close) => [
    table(columns, diffList.slice(0, MAX_SHOWN), "Nothing has changed."),
    diffList.length > MAX_SHOWN && hint(`The first ${number(MAX_SHOWN)} of ${number(diffList.length)}.`),
    h("div.actions", button("Close", close)),
  ]);
}
