// Requests to the server that the page came from.

import { h } from "./dom.js";
import { inUrl, query } from "./paths.js";
import { credential, forget } from "./session.js";

const WEBHDFS = "api/webhdfs/v1";
const UNREACHABLE = "The console's server does not answer.";
/** Once its reply has begun, a download no longer needs its frame. */
const DOWNLOAD_START_MS = 120_000;
let downloads = 0;

/** Under `simple`, the name goes in the query. */
const url = (path, values = {}) => `${path}?${query({ ...values, "user.name": credential()?.user })}`;

function headers() {
  const token = credential()?.token;
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function failure(status, body) {
  let remote;
  try {
    remote = JSON.parse(body).RemoteException;
  } catch {
    // A proxy on the way has its own pages.
  }
  const message = remote?.message ?? `The server answered ${status}. ${body.slice(0, 200)}`;
  if (status === 401) forget("The cluster did not accept that sign-in.");
  if (remote?.exception === "InvalidToken") forget(`You are signed out: ${message}`);
  // WebHDFS gives even an outage the status of a refusal.
  const isOutage = ["StandbyException", "RetriableException"].includes(remote?.exception);
  return Object.assign(new Error(message), { status: isOutage ? 503 : status });
}

async function send(method, target, signal) {
  const response = await fetch(target, { method, headers: headers(), signal }).catch((error) => {
    throw signal?.aborted ? error : new Error(UNREACHABLE);
  });
  if (!response.ok) throw failure(response.status, await response.text());
  return response;
}

async function json(method, target, signal) {
  const text = await (await send(method, target, signal)).text();
  return text && JSON.parse(text);
}

export const get = (route, values, signal) => json("GET", url(`api/${route}`, values), signal);
export const post = (route, values) => json("POST", url(`api/${route}`, values));
export const endSession = () => json("DELETE", url("api/session"));

export async function hdfs(method, op, path, values, signal) {
  return json(method, url(WEBHDFS + inUrl(path), { op, ...values }), signal);
}

export const rename = (path, destination, replaces = false) =>
  hdfs("PUT", "RENAME", path, { destination, renameoptions: replaces ? "OVERWRITE" : "NONE" });

/** The browser streams it to disk. Its first byte is read here, since only here is a refusal seen. */
export async function download(path) {
  await (await send("GET", url(WEBHDFS + inUrl(path), { op: "OPEN", length: 1 }))).arrayBuffer();
  const token = credential()?.token;
  // In a frame that they shared, a download would cancel one whose reply had yet to begin.
  const frame = h("iframe", { name: `download-${++downloads}`, hidden: true });
  const form = h(
    "form",
    { method: "post", action: url(`download${inUrl(path)}`), target: frame.name, hidden: true },
    token && h("input", { name: "token", type: "hidden", value: token }),
  );
  document.body.append(frame, form);
  form.submit();
  form.remove();
  setTimeout(() => frame.remove(), DOWNLOAD_START_MS);
}

/** Streams from disk. Unlike `fetch`, this kind of request tells how far it has come. */
export function create(path, file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("PUT", url(WEBHDFS + inUrl(path), { op: "CREATE", data: true, createparent: false }));
    for (const header of Object.entries(headers())) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded }) => onProgress(loaded);
    request.onload = () =>
      request.status === 201 ? resolve() : reject(failure(request.status, request.responseText));
    request.onerror = () => reject(new Error("The upload broke off."));
    request.onabort = () => reject(signal.reason);
    signal.onabort = () => request.abort();
    request.send(file);
  });
}
