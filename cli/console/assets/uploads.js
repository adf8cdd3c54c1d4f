// Uploads, which go on while the user moves among the pages.

import { create, get, hdfs, rename } from "./api.js";
import { ask } from "./dialogs.js";
import { h, update } from "./dom.js";
import { bytes, counted, share } from "./format.js";
import { join } from "./paths.js";
import { iconButton, meter, named } from "./widgets.js";

const MAX_SHOWN = 5;
/** The first is under way. */
const waiting = [];
const failed = new Set();

export function upload(folder, files) {
  const isIdle = !waiting.length;
  for (const file of files) waiting.push({ folder, file, sent: 0, stop: new AbortController() });
  if (isIdle) work();
}

export function cancelUploads() {
  for (const entry of waiting) entry.stop.abort();
  failed.clear();
  draw();
}

async function work() {
  while (waiting.length) {
    const [entry] = waiting;
    draw();
    try {
      await send(entry);
    } catch (error) {
      if (!entry.stop.signal.aborted) failed.add(Object.assign(entry, { error }));
    }
    waiting.shift();
    dispatchEvent(new CustomEvent("uploaded", { detail: entry.folder }));
  }
  draw();
}

/** The file gets its name only when it is whole, so a broken upload neither shows nor replaces anything. */
async function send(entry) {
  const { folder, file, stop } = entry;
  const path = join(folder, file.name);
  stop.signal.throwIfAborted();
  // The server could refuse the upload itself only after all of it has been sent.
  await hdfs("GET", "CHECKACCESS", folder, { fsaction: "-wx" });
  const { exists } = await get("exists", { path });
  const content = h("p", named(path), " exists. Its present contents and permissions would be lost.");
  if (exists && !(await ask({ title: "Replace it?", content, verb: "Replace", isGrave: true }))) return;

  const draft = join(folder, `._upload-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`);
  const onProgress = (sent) => draw((entry.sent = sent));
  try {
    await create(draft, file, onProgress, stop.signal);
    await rename(draft, path, exists);
  } catch (error) {
    await hdfs("DELETE", "DELETE", draft).catch(() => {});
    throw error;
  }
}

function draw() {
  const entries = [...waiting.filter(({ stop }) => !stop.signal.aborted), ...failed];
  const line = (entry) => {
    const { file, sent, error, stop } = entry;
    const dismiss = () => draw(error ? failed.delete(entry) : stop.abort());
    return h(
      "div.upload",
      h("div.gauge-text", named(file.name), h("span", `${bytes(sent)} of ${bytes(file.size)}`)),
      iconButton("close", error ? "Dismiss" : "Cancel the upload", dismiss),
      error ? h("p.error", { role: "alert" }, error.message) : meter(share(sent, file.size), "Upload"),
    );
  };
  const panel = document.getElementById("uploads");
  const more = entries.length > MAX_SHOWN && h("p.hint", `and ${counted(entries.length - MAX_SHOWN, "other")}`);
  panel.hidden = !entries.length;
  update(panel, entries.slice(0, MAX_SHOWN).map(line), more);
}

addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
