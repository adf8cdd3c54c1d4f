// The credential, `{token}` or `{user}`. It lasts as long as the tab, and is never in a cookie, so
// no other site can make the browser use it.

const KEY = "howdah.credential";
const OTHER_TABS_PATIENCE_MS = 150;
const tabs = new BroadcastChannel(KEY);

export const authentication = document.documentElement.dataset.authentication;

export const credential = () => JSON.parse(sessionStorage.getItem(KEY));
export const keep = (value) => sessionStorage.setItem(KEY, JSON.stringify(value));

export function forget(reason = "") {
  if (!credential()) return;
  sessionStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

export function forgetInAllTabs() {
  tabs.postMessage({ ended: credential() });
  forget();
}

/** Takes the credential out of a sign-in link, and out of the address bar. */
export function takeFromLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  const field = ["token", "user"].find((name) => given.get(name));
  if (!field || location.hash.startsWith("#/")) return false;
  keep({ [field]: given.get(field) });
  history.replaceState(null, "", "#/");
  return true;
}

/** So that a link which is opened in a new tab needs no new sign-in. */
export function borrowFromOtherTabs() {
  return new Promise((resolve) => {
    const listening = { signal: AbortSignal.timeout(OTHER_TABS_PATIENCE_MS) };
    listening.signal.onabort = resolve;
    tabs.addEventListener("message", ({ data }) => data.lent && resolve(keep(data.lent)), listening);
    tabs.postMessage({ isWanted: true });
  });
}

tabs.addEventListener("message", ({ data }) => {
  if (data.isWanted && credential()) tabs.postMessage({ lent: credential() });
  if (data.ended && JSON.stringify(data.ended) === JSON.stringify(credential())) forget();
});
