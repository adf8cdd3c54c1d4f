// The rack map. A DataNode and the NodeManager beside it share a host name, and so a tile.

import { get } from "../api.js";
import { fill, h, update } from "../dom.js";
import { bytes, counted, memory, share } from "../format.js";
import { badge, empty, fullness, gauge, heading, hint, named, notice, searchBox } from "../widgets.js";

const REFRESH_MS = 3000;
const TONES = { live: "good", running: "good", dead: "critical", silent: "warning", unhealthy: "warning" };

const byName = (a, b) => a.localeCompare(b, "en", { numeric: true });

export function nodes({ view, signal, poll }) {
  const map = h("div.stack");
  let [health, wanted] = [null, ""];
  const draw = () => update(map, racks(health, wanted));
  const search = searchBox("Find a host or rack", "", (text) => draw((wanted = text.toLowerCase())));
  fill(view, heading("Racks", "Each node's disks, memory and cores.", search), map);
  return poll(async () => draw((health = await get("health", {}, signal))), REFRESH_MS);
}

function workersOf({ datanodes, nodemanagers }) {
  const alone = Map.groupBy(nodemanagers, ({ host }) => host);
  // A dead DataNode may have left its name to a new one.
  const ordered = datanodes.toSorted((a, b) => (a.state === "dead") - (b.state === "dead"));
  const paired = ordered.map((storage) => ({ ...storage, storage, compute: alone.get(storage.host)?.shift() }));
  const rest = [...alone.values()].flat().map((compute) => ({ ...compute, compute }));
  return [...paired, ...rest].sort((a, b) => byName(a.rack, b.rack) || byName(a.host, b.host));
}

function racks(health, wanted) {
  const workers = workersOf(health).filter(({ host, rack }) => `${host} ${rack}`.toLowerCase().includes(wanted));
  const rack = ([name, its]) => {
    const stored = its.reduce((sum, { storage }) => sum + (storage?.used ?? 0), 0);
    const summary = counted(its.length, "node") + (health.isDetailed ? ` · ${bytes(stored)} stored` : "");
    return h("section.rack", h("header", h("h2", named(name)), hint(summary)), h("div.rack-nodes", its.map(tile)));
  };
  return [
    !health.isDetailed && notice("note", "Only an administrator sees the DataNodes."),
    workers.length ? h("div.racks", [...Map.groupBy(workers, (worker) => worker.rack)].map(rack)) : empty("No node is to be seen."),
  ];
}

function tile({ host, state, storage, compute }) {
  const taken = storage && share(storage.capacity - storage.remaining, storage.capacity);
  const troubles = [
    storage?.failedVolumes > 0 && counted(storage.failedVolumes, "failed volume"),
    storage?.corruptReplicas > 0 && counted(storage.corruptReplicas, "corrupt replica"),
    storage?.waitingFor,
    storage && compute && compute.state !== "running" && `The NodeManager is ${compute.state}`,
    compute?.trouble,
  ];
  const counts = [
    storage && `${bytes(storage.used)} in ${counted(storage.replicas, "replica")}`,
    compute && counted(compute.containers, "container"),
  ];
  const { used, capacity } = compute ?? {};
  return h(
    `article.card.node.${TONES[state] ?? "note"}`,
    h("header", h("h3", { title: storage?.address }, named(host)), badge(state, TONES[state] ?? "note")),
    storage && gauge("Disk", `${bytes(storage.remaining)} free of ${bytes(storage.capacity)}`, taken, fullness(taken)),
    compute && gauge("Memory", `${memory(used.memoryMb)} of ${memory(capacity.memoryMb)}`, share(used.memoryMb, capacity.memoryMb), "note"),
    compute && gauge("Cores", `${used.vcores} of ${capacity.vcores}`, share(used.vcores, capacity.vcores), "note"),
    hint(counts.filter(Boolean).join(" · ")),
    troubles.filter(Boolean).map((text) => h("p.error", text)),
  );
}
