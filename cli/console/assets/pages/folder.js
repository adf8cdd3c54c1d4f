// A folder's entries. Each page costs one call that starts at a name, whatever the folder's size.

import { download, hdfs } from "../api.js";
import { ask, reporting, toast } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { bytes, counted, mode, number } from "../format.js";
import { icon } from "../icons.js";
import { fileAddress, isInSnapshot, join, justBefore } from "../paths.js";
import { upload } from "../uploads.js";
import { badge, button, card, field, hint, iconButton, named, rowLink, searchBox, table, textInput, when } from "../widgets.js";
import { changesTo } from "./changes.js";

const PAGE = 100;

export async function folder({ view, path, status, setStatus, params, me, signal }) {
  const [list, pager] = [h("div"), h("div.pager")];
  /** The names that the pages so far began after. A listing cannot be read backwards. */
  let starts = params.after ? ["", params.after] : [""];
  let latest = 0;

  async function load(wanted) {
    const turn = ++latest;
    const after = wanted.at(-1);
    list.ariaBusy = "true";
    const reply = await hdfs("GET", "LISTSTATUS_BATCH", path, { startafter: after }, signal).finally(() => {
      if (turn === latest) list.ariaBusy = null;
    });
    if (turn !== latest) return;
    const { partialListing, remainingEntries } = reply.DirectoryListing;
    const found = partialListing.FileStatuses.FileStatus;
    const entries = found.slice(0, PAGE);
    const hasMore = found.length > PAGE || remainingEntries > 0;
    const hadFocus = [list, pager].some((part) => part.contains(document.activeElement));
    const focusedRow = [...list.querySelectorAll("tbody tr")].indexOf(document.activeElement.closest("tr"));
    const place = wanted === starts ? Math.min(Math.max(focusedRow, 0), entries.length - 1) : 0;
    starts = wanted;
    if (view.isConnected) history.replaceState(null, "", fileAddress(path, { after }));
    fill(list, entryTable(path, entries, changesOf, after ? "No name comes at or after that." : "This folder is empty."));
    fill(
      pager,
      hint((after || hasMore) && status.childrenNum >= 0 ? `${number(entries.length)} of ${number(status.childrenNum)}` : counted(entries.length, "item")),
      (after || hasMore) && [
        button("Previous", () => go(starts.slice(0, -1)), { key: "[", disabled: starts.length === 1 }),
        button("Next", () => go([...starts, entries.at(-1).pathSuffix]), { key: "]", disabled: !hasMore }),
      ],
    );
    if (hadFocus) list.querySelectorAll(".row-link")[place]?.focus();
  }
  const quietly = (error) => signal.aborted || toast("critical", error.message);
  const go = (wanted) => load(wanted).catch(quietly);
  const changesOf = (entryPath) => changesTo(entryPath, me, () => refresh().catch(quietly));
  async function refresh() {
    setStatus((status = (await hdfs("GET", "GETFILESTATUS", path, {}, signal)).FileStatus));
    await load(starts);
  }

  const jump = searchBox("Jump to a name", "", (name) => go(name ? ["", justBefore(name)] : [""]));
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.onchange = () => {
    upload(path, [...picker.files]);
    picker.value = "";
  };
  const askForFolder = () =>
    ask({
      title: "New folder",
      content: field("Name", textInput("name", "", { required: true })),
      verb: "Create",
      act: ({ name }) => hdfs("PUT", "MKDIRS", join(path, name)).then(refresh),
    });
  const tools = !isInSnapshot(path) && [
    button("New folder", askForFolder, { symbol: "plus", key: "n" }),
    button("Upload", () => picker.click(), { symbol: "upload", tone: "primary", key: "u" }),
    picker,
  ];
  const panel = card(null, h("div.toolbar", jump, pager, h("div.actions", tools)), list);
  if (tools) acceptDrops(panel, path);
  addEventListener("uploaded", ({ detail }) => detail === path && refresh().catch(quietly), { signal });
  fill(view, panel);
  await load(starts);
}

function acceptDrops(panel, path) {
  panel.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    panel.classList.add("dropping");
  };
  panel.ondragleave = () => panel.classList.remove("dropping");
  panel.ondrop = (event) => {
    event.preventDefault();
    panel.classList.remove("dropping");
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const files = items.filter((item) => !item.webkitGetAsEntry()?.isDirectory);
    if (files.length < items.length) toast("warning", "Uploading a folder is unsupported. Use howdah dfs -put.");
    upload(path, files.map((item) => item.getAsFile()));
  };
}

function entryTable(path, entries, changesOf, whenEmpty) {
  const isFile = ({ type }) => type === "FILE";
  const pathOf = ({ pathSuffix }) => join(path, pathSuffix);
  const name = (entry) => [
    rowLink(fileAddress(pathOf(entry)), icon(isFile(entry) ? "file" : "folder"), named(entry.pathSuffix)),
    entry.snapshotEnabled && badge("snapshots", "note"),
  ];
  const save = (entry) => iconButton("download", `Download ${entry.pathSuffix}`, reporting(() => download(pathOf(entry))), "d");
  const tools = (entry) => [
    isFile(entry) && save(entry),
    changesOf(pathOf(entry)).map(({ verb, start, symbol, key }) => iconButton(symbol, `${verb} ${entry.pathSuffix}`, start, key)),
  ];
  return table(
    [
      ["Name", name, "name"],
      ["Size", (entry) => (isFile(entry) ? bytes(entry.length) : h("span.muted", counted(entry.childrenNum, "item"))), "number"],
      ["Owner", ({ owner }) => named(owner)],
      ["Group", ({ group }) => named(group), "muted"],
      ["Mode", mode, "mono.muted"],
      ["Modified", ({ modificationTime }) => when(modificationTime), "muted"],
      ["", tools, "tools"],
    ],
    entries,
    whenEmpty,
  );
}
