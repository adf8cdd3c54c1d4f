// The applications that the ResourceManager knows.

import { get } from "../api.js";
import { fill, h, update } from "../dom.js";
import { duration, number, percent } from "../format.js";
import { address } from "../paths.js";
import { badge, card, heading, hint, meter, named, rowLink, searchBox, table, tabs, when } from "../widgets.js";

const REFRESH_MS = 2000;
const STATES = { "": "All", active: "Active", succeeded: "Succeeded", failed: "Failed", killed: "Killed" };
const TONES = { running: "note", succeeded: "good", failed: "critical", waiting: "warning" };

export const stateBadge = (state) => badge(state, TONES[state]);
export const isActive = ({ state }) => state === "running" || state === "waiting";
export const elapsed = ({ submittedMs, endedMs }, nowMs) => duration((endedMs ?? nowMs) - submittedMs);

export function jobTable({ jobs: all, nowMs }, { isBrief = false } = {}) {
  const title = ({ id, name }) => [rowLink(address("job", { id }), named(name || id)), !isBrief && h("div.id", id)];
  const progress = (job) => isActive(job) && h("div.progress", meter(job.progress, "Progress", "note"), percent(job.progress));
  const columns = [
    ["Job", title, "name"],
    ["State", ({ state }) => stateBadge(state)],
    all.some(isActive) && ["Progress", progress],
    ["User", ({ user }) => named(user)],
    !isBrief && ["Queue", ({ queue }) => named(queue), "muted"],
    !isBrief && ["Submitted", ({ submittedMs }) => when(submittedMs), "muted"],
    ["Time", (job) => elapsed(job, nowMs), "number"],
  ];
  return table(columns.filter(Boolean), all, "There is no job to show.");
}

export function jobs({ view, params, signal, poll }) {
  const [list, states] = [card(), h("div")];
  const state = Object.hasOwn(STATES, params.state) ? params.state : "";
  let text = params.text ?? "";
  async function refresh() {
    const asked = text;
    const reply = await get("jobs", { state, text }, signal);
    if (asked !== text) return;
    const rest = reply.total > reply.jobs.length && `The first ${reply.jobs.length} of ${number(reply.total)}. Search for the others.`;
    update(states, tabs("State", STATES, state, (wanted) => address("jobs", { state: wanted, text })));
    update(list, jobTable(reply), rest && h("div.toolbar", hint(rest)));
  }
  const search = searchBox("Find a name, id, user or queue", text, (typed) => {
    text = typed;
    history.replaceState(null, "", address("jobs", { state, text }));
    // The next round of polling reports a failure.
    refresh().catch(() => {});
  });
  fill(view, heading("Jobs", null, search), states, list);
  return poll(refresh, REFRESH_MS);
}
