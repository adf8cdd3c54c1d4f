// One job: its progress, tasks and counters, and the way to kill it.

import { get, post } from "../api.js";
import { ask, toast } from "../dialogs.js";
import { fill, h, update } from "../dom.js";
import { counted, duration, memory, number, percent } from "../format.js";
import { address } from "../paths.js";
import { endOf, timeline } from "../timeline.js";
import { button, card, empty, facts, gauge, heading, hint, named, notice, table, tabs, when } from "../widgets.js";
import { elapsed, isActive, stateBadge } from "./jobs.js";
import { logs } from "./logs.js";

const REFRESH_MS = 1000;
const MAX_LISTED_ATTEMPTS = 100;
const TABS = { tasks: "Tasks", counters: "Counters", logs: "Logs" };

export async function job(page) {
  const { view, params, signal, poll } = page;
  const id = params.id ?? "";
  if (!/^\w+$/.test(id)) return fill(view, heading("Job"), notice("critical", "That is no job's id."));
  const tab = Object.hasOwn(TABS, params.tab) ? params.tab : "tasks";
  const [head, body] = [h("div.stack"), h("div.stack")];
  let detail;
  fill(view, head, tabs("Views of this job", TABS, tab, (name) => address("job", { id, tab: name })), body);
  await poll(async () => {
    detail = await get(`jobs/${id}`, {}, signal);
    page.setTitle(detail.job.name || id);
    update(head, summary(detail, page.reload));
    if (tab !== "logs") update(body, tab === "tasks" ? tasks(detail) : counters(detail));
    return isActive(detail.job);
  }, REFRESH_MS);
  if (tab !== "logs") return;
  const showFailure = (error) => fill(body, notice("critical", error.message));
  await logs({ ...page, view: body, id, isGrowing: () => isActive(detail.job) }).catch(showFailure);
}

function summary({ job: it, diagnostics, mapProgress, reduceProgress, attempts, fault, nowMs }, reload) {
  const askToKill = () =>
    ask({
      title: "Kill the job?",
      content: h("p", named(it.name), " of ", named(it.user), " stops at once, and cannot be resumed."),
      verb: "Kill",
      isGrave: true,
      act: async () => {
        const outcome = await post(`jobs/${it.id}/kill`);
        if (outcome.fault) toast("warning", "The job's temporary files are left: ", outcome.fault);
        reload();
      },
    });
  const phase = (title, kind, fraction) => {
    const count = (state) => attempts.filter((attempt) => attempt.kind === kind && attempt.state === state).length;
    const figure = attempts.length ? `${number(count("succeeded"))} done · ${number(count("running"))} running · ` : "";
    return gauge(title, figure + percent(fraction), fraction, kind === "map" ? "accent" : "reduce");
  };
  const hasPhases = mapProgress > 0 || attempts.length > 0;
  const progress = hasPhases
    ? [phase("Map", "map", mapProgress), phase("Reduce", "reduce", reduceProgress)]
    : gauge("Progress", percent(it.progress), it.progress, "note");
  return [
    heading([named(it.name || it.id), stateBadge(it.state)], it.id, isActive(it) && button("Kill", askToKill, { symbol: "stop", tone: "danger" })),
    facts(
      ["User", named(it.user)],
      ["Queue", named(it.queue)],
      ["Type", named(it.kind)],
      ["Submitted", when(it.submittedMs)],
      ["Time", elapsed(it, nowMs)],
      it.containers > 0 && ["Holds", `${counted(it.containers, "container")}, ${memory(it.holds.memoryMb)}`],
    ),
    isActive(it) && h("section.card.phases", progress),
    diagnostics && notice(it.state === "failed" ? "critical" : "note", h("div.lines", diagnostics)),
    fault && notice("warning", "The job's details cannot be read: ", fault),
  ];
}

function tasks({ job: it, attempts, attemptCount, nowMs }) {
  if (!attempts.length) {
    const why = isActive(it) ? "None has started, or it shows its tasks only when it ends" : "It left no record of any";
    return card(null, empty(`There are no tasks to show. ${why}, or they are not yours to see.`));
  }
  const length = (attempt) => endOf(attempt, nowMs) - attempt.startedMs;
  const rank = ({ state }) => ["running", "failed"].indexOf(state);
  const telling = attempts.toSorted((a, b) => rank(b) - rank(a) || length(b) - length(a)).slice(0, MAX_LISTED_ATTEMPTS);
  const columns = [
    ["Attempt", ({ id }) => h("span", { title: id }, id.split("_").slice(3).join("_")), "mono"],
    ["State", ({ state }) => stateBadge(state)],
    ["Host", ({ host }) => named(host)],
    ["Started", ({ startedMs }) => when(startedMs), "muted"],
    // An attempt whose end nobody saw is recorded as ending when it began.
    ["Time", (attempt) => (length(attempt) > 0 ? duration(length(attempt)) : "unknown"), "number"],
    ["Diagnostics", ({ diagnostics }) => h("div.lines.muted", diagnostics), "name"],
  ];
  const order = `${number(telling.length)} of ${counted(attemptCount, "attempt")}: the failed, the running, and then the slowest.`;
  const cut = attempts.length < attemptCount && h("div.toolbar", hint(`Only the first ${number(attempts.length)} attempts are drawn.`));
  return [card("Timeline", timeline(attempts, nowMs), cut), card("Attempts", table(columns, telling), h("div.toolbar", hint(order)))];
}

function counters({ counters: groups }) {
  if (!groups.length) return card(null, empty("There are no counters, or they are not yours to see."));
  const row = ([title, value]) => h("tr", h("td.name", named(title.trim())), h("td.number", number(BigInt(value))));
  return h("div.masonry", groups.map(({ title, counters: its }) => card(named(title.trim()), h("table", h("tbody", its.map(row))))));
}
