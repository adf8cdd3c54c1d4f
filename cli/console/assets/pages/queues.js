// The queue tree, with what each queue is promised and what it has.

import { get } from "../api.js";
import { h, update } from "../dom.js";
import { counted, memory, number, percent } from "../format.js";
import { address } from "../paths.js";
import { card, heading, meter, named, rowLink, table } from "../widgets.js";

const REFRESH_MS = 2000;
const LEGEND = [
  ["span.promise", "Guarantee"],
  ["span.bar.warning", "Using more than that"],
  ["span.beyond", "Beyond the limit"],
];

function name({ path }) {
  const parts = path.split(".");
  const link = rowLink(address("jobs", { text: path }), named(parts.at(-1)));
  return h("div", { style: { paddingLeft: `${(parts.length - 1) * 20}px` }, title: path }, link);
}

function shareBar({ share, guarantee, maximum }) {
  return h(
    "div.share",
    meter(share, "Share of the cluster", share > guarantee ? "warning" : "accent"),
    h("span.beyond", { style: { left: percent(maximum) } }),
    h("span.promise", { style: { left: percent(guarantee) } }),
  );
}

const COLUMNS = [
  ["Queue", name],
  ["Share of the cluster", shareBar, "name"],
  ["In use", ({ share }) => percent(share), "number"],
  ["Guarantee", ({ guarantee }) => percent(guarantee), "number.muted"],
  ["Limit", ({ maximum }) => percent(maximum), "number.muted"],
  ["Memory", ({ used }) => memory(used.memoryMb), "number"],
  ["Cores", ({ used }) => number(used.vcores), "number"],
  ["Jobs", ({ runningJobs, waitingJobs }) => andWaiting(runningJobs, waitingJobs), "number"],
  ["Containers", ({ containers, waitingContainers }) => andWaiting(containers, waitingContainers), "number"],
];

const andWaiting = (running, waiting) => [number(running), waiting > 0 && h("span.muted", ` + ${number(waiting)} waiting`)];

export function queues({ view, signal, poll }) {
  return poll(async () => {
    const { scheduler, capacity, queues: all } = await get("queues", {}, signal);
    const sortKey = ({ path }) => path.replaceAll(".", "\0");
    all.sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
    const legend = h("div.legend", LEGEND.map(([mark, meaning]) => h("span", h(mark), meaning)));
    update(
      view,
      heading("Queues", `The ${scheduler} scheduler shares ${memory(capacity.memoryMb)} and ${counted(capacity.vcores, "core")}.`),
      card(null, table(COLUMNS, all, "There is no queue."), legend),
    );
  }, REFRESH_MS);
}
