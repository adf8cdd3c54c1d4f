// A job's logs: their names, and the end of the chosen one, which follows a running job.

import { get } from "../api.js";
import { fill, h, update } from "../dom.js";
import { bytes } from "../format.js";
import { address } from "../paths.js";
import { card, empty, hint, named, notice } from "../widgets.js";

const REFRESH_MS = 2000;
const NEAR_THE_END_PX = 40;

export function logs({ view, id, params, signal, poll, isGrowing }) {
  const [faults, list, caption] = [h("div.banner"), h("nav.card.log-list", { "aria-label": "Logs" }), h("div.toolbar")];
  const text = h("pre", { tabindex: 0, "aria-label": "The log" });
  const panes = h("div.logs", list, card(null, caption, text));
  let chosen = params.container && { container: params.container, file: params.file };
  fill(view, faults, panes);

  return poll(async () => {
    const goesOn = isGrowing();
    const listing = await get(`jobs/${id}/logs`, {}, signal);
    chosen ||= listing.logs.find(({ length }) => length > 0) ?? listing.logs[0];
    update(faults, listing.faults.map((fault) => notice("warning", "Cannot read ", fault)));
    panes.hidden = !chosen;
    if (!chosen) {
      faults.append(card(null, empty("There are no logs: none has been written, or they have expired.")));
      return goesOn;
    }
    const { container, file } = chosen;
    const tail = await get(`jobs/${id}/logs`, { container, file }, signal);
    const length = tail.logs[0]?.length ?? 0;
    update(list, containers(id, listing.logs, chosen), listing.isCut && hint("There are more."));
    const extent = length > tail.textBytes ? `The last ${bytes(tail.textBytes)} of ${bytes(length)}` : bytes(length);
    update(caption, h("strong", named(file ?? "")), h("span.id.grow", container), hint(extent));
    const follows = text.scrollHeight - text.scrollTop - text.clientHeight < NEAR_THE_END_PX;
    update(text, tail.text);
    if (follows) requestAnimationFrame(() => (text.scrollTop = text.scrollHeight));
    return goesOn;
  }, REFRESH_MS);
}

function containers(id, all, chosen) {
  const link = ({ container, file, length }) =>
    h(
      "a",
      {
        href: address("job", { id, tab: "logs", container, file }),
        "aria-current": container === chosen.container && file === chosen.file && "page",
        "data-keeps": `${container} ${file}`,
      },
      named(file),
      h("span.muted", bytes(length)),
    );
  const group = ([container, its]) => {
    const title = its[0].isMaster ? "Master" : `Container ${Number(container.split("_").at(-1))}`;
    return [h("p", { title: container }, h("strong", title), named(its[0].node.replace(/:\d+$/, ""))), its.map(link)];
  };
  return [...Map.groupBy(all, ({ container }) => container)].map(group);
}
