// Where a file's blocks are.

import { hdfs } from "../api.js";
import { ask } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { bytes, number } from "../format.js";
import { fileAddress, isInSnapshot } from "../paths.js";
import { badge, button, card, field, hint, named, table, textInput } from "../widgets.js";

const PAGE = 100;

export async function blocks({ view, path, status, params, signal, reload }) {
  const { blockSize, length, replication } = status;
  const [offset, span] = [Number(params.offset) || 0, PAGE * blockSize];
  const reply = await hdfs("GET", "GET_BLOCK_LOCATIONS", path, { offset, length: span }, signal);
  const { locatedBlocks, isUnderConstruction } = reply.LocatedBlocks;

  const goTo = (start) => () => (location.hash = fileAddress(path, { tab: "blocks", offset: Math.max(start, 0) }));
  const pager = length > span && [
    button("Previous", goTo(offset - span), { key: "[", disabled: offset === 0 }),
    button("Next", goTo(offset + span), { key: "]", disabled: offset + span >= length }),
  ];
  const askForReplication = () =>
    ask({
      title: "Change the replication",
      content: field("Replicas of each block", textInput("replication", replication, { type: "number", min: 1, required: true })),
      verb: "Change",
      act: (values) => hdfs("PUT", "SETREPLICATION", path, values).then(reload),
    });
  const health = ({ isCorrupt, locations }) => {
    if (isCorrupt) return badge("corrupt", "critical");
    if (!locations.length) return badge("missing", "critical");
    return badge(`${locations.length} of ${replication}`, locations.length < replication ? "warning" : "good");
  };
  const replica = ({ hostName, networkLocation, name }) =>
    h("span.chip", { title: name }, named(hostName), h("span.muted", named(networkLocation)));
  const columns = [
    ["Block", ({ block }) => `blk_${block.blockId}`, "mono"],
    ["Offset", ({ startOffset }) => number(startOffset), "number"],
    ["Size", ({ block }) => bytes(block.numBytes), "number"],
    ["Replicas", health],
    ["Where", ({ locations }) => h("div.chips", locations.map(replica)), "name"],
  ];
  const toolbar = h(
    "div.toolbar",
    isUnderConstruction && badge("being written", "note"),
    h("div.grow", hint(`Blocks of up to ${bytes(blockSize)}`)),
    pager,
    !isInSnapshot(path) && button("Change the replication", askForReplication),
  );
  fill(view, card(null, toolbar, table(columns, locatedBlocks, "This file has no blocks.")));
}
