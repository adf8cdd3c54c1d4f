// A job's attempts as bars over time, with a band for each host.

import { h } from "./dom.js";
import { duration } from "./format.js";
import { named } from "./widgets.js";

const MAX_TICKS = 6;
const STEPS_MS = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21_600].map(
  (seconds) => seconds * 1000,
);
const LEGEND = { map: "Map", reduce: "Reduce", running: "Running", failed: "Failed", killed: "Killed" };

export const endOf = (attempt, nowMs) => (attempt.state === "running" ? nowMs : attempt.endedMs);

/** Puts each attempt in the first lane that is free by then. */
function lanesOf(attempts, nowMs) {
  const lanes = [];
  for (const attempt of attempts) {
    const free = lanes.find((lane) => endOf(lane.at(-1), nowMs) <= attempt.startedMs);
    if (free) free.push(attempt);
    else lanes.push([attempt]);
  }
  return lanes;
}

export function timeline(attempts, nowMs) {
  const timed = attempts.filter(({ startedMs }) => startedMs).sort((a, b) => a.startedMs - b.startedMs);
  if (!timed.length) return null;
  const start = timed[0].startedMs;
  const span = timed.reduce((most, attempt) => Math.max(most, endOf(attempt, nowMs) - start), 1);
  const portion = (ms) => `${(Math.max(ms, 0) / span) * 100}%`;

  const bar = (attempt) => {
    const { id, kind, state, startedMs } = attempt;
    const length = endOf(attempt, nowMs) - startedMs;
    const style = { left: portion(startedMs - start), width: portion(length) };
    return h(`span.bar.${kind}.${state}`, { style, title: `${id}\n${state}, ${duration(length)}` });
  };
  const band = ([host, its]) =>
    h("div.band", named(host), h("div", lanesOf(its, nowMs).map((lane) => h("div.lane", lane.map(bar)))));
  const hosts = [...Map.groupBy(timed, ({ host }) => host)];
  hosts.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));

  const step = STEPS_MS.find((ms) => span / ms <= MAX_TICKS) ?? span / MAX_TICKS;
  const ticks = Array.from({ length: Math.ceil((span * 0.96) / step) }, (_, index) =>
    h("span.tick", { style: { left: portion(index * step) } }, index ? duration(index * step) : "0"),
  );
  const label = `${timed.length} attempts over ${duration(span)}. The table below lists them.`;
  return [
    h("div.timeline", { role: "img", "aria-label": label }, hosts.map(band), h("div.band", h("span"), h("div.axis", ticks))),
    h("div.legend", Object.entries(LEGEND).map(([name, title]) => h("span", h(`span.bar.${name}`), title))),
  ];
}
