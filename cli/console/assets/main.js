// The frame around the pages, and the way from an address to a page.
//
// A page is a function of `{view, params, me, signal, poll, setTitle, reload}` that fills `view`.
// `signal` aborts when the user leaves it.

import { endSession, get } from "./api.js";
import { reporting } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { visible } from "./format.js";
import { icon } from "./icons.js";
import { listenToKeys, showHelp } from "./keys.js";
import { files } from "./pages/files.js";
import { job } from "./pages/job.js";
import { jobs } from "./pages/jobs.js";
import { nodes } from "./pages/nodes.js";
import { openFiles } from "./pages/open-files.js";
import { overview } from "./pages/overview.js";
import { queues } from "./pages/queues.js";
import { signIn } from "./pages/sign-in.js";
import { snapshotFolders } from "./pages/snapshots.js";
import { trash } from "./pages/trash.js";
import { address } from "./paths.js";
import { borrowFromOtherTabs, credential, forgetInAllTabs, takeFromLink } from "./session.js";
import { cancelUploads } from "./uploads.js";
import { button, heading, named, notice } from "./widgets.js";

const THEME = "howdah.theme";
const RETRY_MS = 3000;

const PAGES = {
  "": { group: "Cluster", title: "Overview", symbol: "overview", key: "o", show: overview },
  nodes: { group: "Cluster", title: "Racks", symbol: "nodes", key: "r", show: nodes },
  files: { group: "Storage", title: "Files", symbol: "folder", key: "f", show: files },
  snapshots: { group: "Storage", title: "Snapshots", symbol: "snapshots", key: "s", show: snapshotFolders },
  trash: { group: "Storage", title: "Trash", symbol: "trash", key: "t", show: trash },
  open: { group: "Storage", title: "Open files", symbol: "eye", key: "l", show: openFiles },
  jobs: { group: "Compute", title: "Jobs", symbol: "jobs", key: "j", show: jobs },
  queues: { group: "Compute", title: "Queues", symbol: "queues", key: "q", show: queues },
  job: { under: "jobs", title: "Job", show: job },
};

const app = document.getElementById("app");
/** Who is signed in, if anybody. */
let me;
let visit = new AbortController();

function leavePage() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (dataset.theme || system) === "dark" ? "light" : "dark";
  // Back at the system's theme, the page follows it again.
  dataset.theme = wanted === system ? "" : wanted;
  localStorage.setItem(THEME, dataset.theme);
}

async function signOut() {
  leavePage();
  history.replaceState(null, "", "#/");
  await endSession().finally(forgetInAllTabs);
}

function frame() {
  const link = ([name, { title, symbol, key }]) =>
    h("a", { href: address(name), "data-go": key, "data-page": name }, icon(symbol), title);
  const groups = Map.groupBy(Object.entries(PAGES).filter(([, page]) => page.group), ([, page]) => page.group);
  const sidebar = h(
    "aside.sidebar",
    h("div.brand", h("img", { src: "icon.svg", alt: "" }), h("div", h("strong", "Howdah"), named(`hdfs://${me.cluster}`))),
    h("nav", { "aria-label": "Pages" }, [...groups].map(([group, pages]) => [h("p", group), pages.map(link)])),
    h(
      "div.account",
      button("Theme", toggleTheme, { symbol: "theme", tone: "bare", key: "t" }),
      button("Shortcuts", showHelp, { symbol: "keys", tone: "bare", key: "?" }),
      button("Sign out", reporting(signOut), { symbol: "leave", tone: "bare" }),
      h("div.user", h("strong", named(me.user)), h("span", `${me.isAdministrator ? "Administrator" : "User"} · v${me.version}`)),
    ),
  );
  return [sidebar, h("main", { tabindex: -1 })];
}

/** Runs `refresh` now, and again after each pause until it returns false. A hidden tab asks nothing. */
async function poll(refresh, pauseMs, signal, banner) {
  const again = async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden && (await refresh()) === false) return fill(banner);
      fill(banner);
    } catch (error) {
      fill(banner, notice("warning", "What is shown may be out of date. ", error.message));
    }
    setTimeout(again, pauseMs);
  };
  if ((await refresh()) !== false) setTimeout(again, pauseMs);
}

/** A refusal stands, but an outage may pass. */
function failurePage(title, error, signal, retry) {
  const isOutage = error.status >= 500 || !error.status;
  if (isOutage) setTimeout(() => signal.aborted || retry(), RETRY_MS);
  return [heading(title), notice("critical", error.message, isOutage && h("p.hint", "Trying again every few seconds."))];
}

/** The last page stays until the next is ready, so that nothing flashes. */
async function showPage({ keepsPlace = false } = {}) {
  const signal = leavePage();
  const [, name, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const known = Object.hasOwn(PAGES, name) ? name : "";
  const { title, show, under = known } = PAGES[known];
  const [main, banner, view] = [app.querySelector("main"), h("div.banner"), h("div.view")];
  const setTitle = (text) => (document.title = `${visible(text)} · Howdah`);
  const reload = () => signal.aborted || showPage({ keepsPlace: true });
  const params = Object.fromEntries(new URLSearchParams(search));

  setTitle(title);
  for (const link of app.querySelectorAll("[data-page]")) {
    link.ariaCurrent = link.dataset.page === under ? "page" : null;
  }
  main.ariaBusy = "true";
  try {
    await show({ view, params, me, signal, setTitle, reload, poll: (work, ms) => poll(work, ms, signal, banner) });
  } catch (error) {
    fill(view, failurePage(title, error, signal, reload));
  }
  if (signal.aborted) return;
  const kept = document.activeElement.dataset.keeps;
  const wasInside = main.contains(document.activeElement);
  fill(main, banner, view).ariaBusy = null;
  const twin = kept && view.querySelector(`[data-keeps="${CSS.escape(kept)}"]`);
  if (!keepsPlace || wasInside) (twin || main).focus({ preventScroll: true });
  if (!keepsPlace && !twin) scrollTo(0, 0);
}

function showSignIn(reason) {
  leavePage();
  cancelUploads();
  me = null;
  document.title = "Sign in · Howdah";
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(app, signIn(reason, start)).querySelector("input").focus();
}

async function start() {
  if (!credential()) return showSignIn();
  const signal = leavePage();
  try {
    me = await get("session", {}, signal);
  } catch (error) {
    if (signal.aborted) return;
    me = null;
    const page = failurePage("The cluster cannot tell who you are", error, signal, start);
    return fill(app, h("main.alone", h("div.view", page, button("Sign out", forgetInAllTabs))));
  }
  fill(app, frame());
  await showPage();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
addEventListener("hashchange", () => (takeFromLink() ? start() : me && showPage()));
addEventListener("signedout", ({ detail }) => showSignIn(detail));
listenToKeys();
if (!takeFromLink() && !credential()) await borrowFromOtherTabs();
await start();
