// What is wrong, what is being done about it, and how full and busy the cluster is.

import { get } from "../api.js";
import { h, update } from "../dom.js";
import { bytes, counted, memory, number, percent, share } from "../format.js";
import { icon } from "../icons.js";
import { address } from "../paths.js";
import { badge, card, fullness, heading, hint, meter, table } from "../widgets.js";
import { jobTable } from "./jobs.js";

const REFRESH_MS = 2000;
const RECENT_JOBS = 5;
const ROLE_TONES = { active: "good", unreachable: "critical", initializing: "warning" };

export function overview({ view, signal, poll }) {
  return poll(async () => {
    const health = await get("health", {}, signal);
    const listed = health.compute && (await get("jobs", {}, signal).catch(() => null));
    const recent = listed && { ...listed, jobs: listed.jobs.slice(0, RECENT_JOBS) };
    update(
      view,
      heading("Overview"),
      verdict(health),
      h("div.tiles", tiles(health)),
      h(
        "div.split",
        recent && card("Latest jobs", jobTable(recent, { isBrief: true })),
        health.voters.length > 0 && card("NameNodes", voters(health.voters)),
      ),
    );
  }, REFRESH_MS);
}

function verdict({ findings, isDetailed }) {
  const troubles = findings.filter(({ severity }) => severity !== "note");
  const tone = troubles[0]?.severity ?? "good";
  const titles = { good: "The cluster is healthy", warning: "The cluster is degraded", critical: "The cluster needs attention" };
  const summary = troubles.length ? counted(troubles.length, "problem") : "No problem is known";
  const finding = ({ severity, problem, response }) =>
    h(`li.${severity}`, icon(severity), h("div", h("strong", withCommands(problem)), h("p", withCommands(response))));
  return h(
    "section.card.verdict",
    h(`header.${tone}`, icon(tone), h("div", h("h2", titles[tone]), h("p", `${summary}.`, !isDetailed && " An administrator sees more."))),
    findings.length > 0 && h("ul.findings", findings.map(finding)),
  );
}

/** The server quotes the commands that it suggests. */
const withCommands = (text) => text.split(/"(howdah [^"]+)"/).map((part, place) => (place % 2 ? h("code", part) : part));

function tiles({ storage, namespace, datanodes, compute, nodemanagers, isDetailed }) {
  const tile = (page, title, figure, detail, bar) =>
    h("a.card.tile", { href: address(page) }, h("span", title), h("strong", figure), bar, hint(detail));
  const taken = storage && share(storage.capacity - storage.remaining, storage.capacity);
  const live = datanodes.filter(({ isLive }) => isLive).length;
  return [
    storage &&
      tile(
        "nodes",
        "Free space",
        bytes(storage.remaining),
        `Of ${bytes(storage.capacity)} · ${bytes(storage.used)} stored`,
        meter(taken, "Disk space taken", fullness(taken)),
      ),
    namespace && tile("files", "Files and folders", number(namespace.names), counted(namespace.blocks, "block")),
    isDetailed && namespace
      ? tile("nodes", "Live DataNodes", `${live} of ${datanodes.length}`, `On ${counted(new Set(datanodes.map(({ rack }) => rack)).size, "rack")}`)
      : compute && tile("nodes", "NodeManagers", number(nodemanagers.length), `${compute.capacity.vcores} cores in all`),
    compute &&
      tile(
        "queues",
        "Memory in use",
        percent(share(compute.used.memoryMb, compute.capacity.memoryMb)),
        `${memory(compute.used.memoryMb)} of ${memory(compute.capacity.memoryMb)}`,
        meter(share(compute.used.memoryMb, compute.capacity.memoryMb), "Memory in use"),
      ),
    compute && tile("jobs", "Running jobs", number(compute.runningJobs), `${number(compute.waitingJobs)} waiting · ${counted(compute.containers, "container")}`),
  ];
}

function voters(all) {
  return table(
    [
      ["Address", ({ address: at }) => at, "name"],
      ["Role", ({ role }) => badge(role, ROLE_TONES[role])],
      ["Applied", ({ appliedIndex }) => appliedIndex !== null && number(appliedIndex), "number"],
    ],
    all,
  );
}
