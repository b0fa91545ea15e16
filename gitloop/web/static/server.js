// Talking to the server. The launch's secret stays in this module's memory: guard.py says why.

let secret, spare, tabs;
// The server has escaped every value in a view. Nothing else becomes markup.
const policy = window.trustedTypes?.createPolicy("page", { createHTML: (html) => html });

export class Trouble extends Error {
  constructor(message, hint, status) {
    super(message);
    Object.assign(this, { hint, status });
  }
}

async function send(path, options, credential) {
  try {
    return await fetch(path, { ...options, headers: { Authorization: `Bearer ${credential}` } });
  } catch {
    // What is typed meanwhile waits in the browser, where only a page on this port can find it.
    throw new Trouble("git loop ui is not answering", `git loop ui --port ${location.port || 80}`);
  }
}

async function call(path, options) {
  const used = secret;
  let response = await send(path, options, used);
  if (response.status === 401) {
    // The server was started anew. Another tab may have signed in to it.
    if (secret === used) await askOtherTabs();
    if (secret !== used) response = await send(path, options, secret);
  }
  spare = response.headers.get("Spare-Ticket") ?? spare;
  if (response.ok) return response;
  const fallback = { error: `the server answered ${response.status}`, hint: "see the terminal that runs git loop ui" };
  const { error, hint } = await response.json().catch(() => fallback);
  throw new Trouble(error, hint, response.status);
}

export const read = async (path) => (await call(`/view${path}`)).text();

export const act = async (path, form) => (await call(`/do/${path}`, { method: "POST", body: JSON.stringify(form) })).json();

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = policy?.createHTML(html) ?? html;
  return template.content.firstElementChild;
}

// With the ticket in the link, or the one left by a reload. Without either, the first request asks the other tabs.
export async function signIn(linked) {
  const left = sessionStorage.getItem("spare");
  sessionStorage.removeItem("spare");
  for (const ticket of [linked, left].filter(Boolean)) {
    const response = await send("/enter", { method: "POST" }, ticket).catch(() => null);
    if (!response?.ok) continue;
    ({ secret } = await response.json());
    return tabs.postMessage(secret);
  }
}

function askOtherTabs() {
  return new Promise((done) => {
    addEventListener("signed-in", done, { once: true });
    setTimeout(done, 1500);
    tabs?.postMessage(null);
  });
}

// A tab that was open before a restart offers a secret that is no longer good, so each offer is tried first.
async function hear({ data: offered }) {
  if (!offered) return secret && tabs.postMessage(secret);
  if (offered === secret) return;
  const response = await send("/icon.svg", { cache: "no-store" }, offered).catch(() => null);
  if (!response?.headers.has("Spare-Ticket")) return;
  secret = offered;
  dispatchEvent(new Event("signed-in"));
}

function listen() {
  tabs ??= Object.assign(new BroadcastChannel("secret"), { onmessage: hear });
}

listen();
addEventListener("pageshow", ({ persisted }) => {
  listen();
  if (persisted) sessionStorage.removeItem("spare");
});
addEventListener("pagehide", () => {
  if (spare) sessionStorage.setItem("spare", spare);
  // A browser keeps a page for Back only while no message can reach it.
  tabs.close();
  tabs = null;
});
// Each answer brings a fresh spare ticket, and some views ask for nothing more.
setInterval(() => secret && call("/icon.svg", { cache: "no-store" }).catch(() => {}), 8000);
