// Talking to the server. The launch's secret stays in this module's memory: guard.py says why.

let secret, spare;
const tabs = new BroadcastChannel("secret");
// The server has escaped every value in a view. Nothing else becomes markup.
const policy = window.trustedTypes?.createPolicy("page", { createHTML: (html) => html });

export class Trouble extends Error {
  constructor(message, hint) {
    super(message);
    this.hint = hint;
  }
}

async function call(path, options, credential = secret) {
  let response;
  try {
    response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${credential}` } });
  } catch {
    throw new Trouble("git loop ui is not answering", "git loop ui");
  }
  spare = response.headers.get("Spare-Ticket") ?? spare;
  if (response.ok) return response;
  const fallback = { error: `the server answered ${response.status}`, hint: "see the terminal that runs git loop ui" };
  const { error, hint } = await response.json().catch(() => fallback);
  throw new Trouble(error, hint);
}

export const read = async (path) => (await call(`/view${path}`)).text();

export const act = (verb, name, form) => call(`/do/${verb}/${name}`, { method: "POST", body: JSON.stringify(form) });

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = policy?.createHTML(html) ?? html;
  return template.content.firstElementChild;
}

// With the ticket in the link, or the one left by a reload, or else through another tab of this page.
export async function signIn() {
  const linked = location.hash.match(/^#key=([\w-]+)$/)?.[1];
  const ticket = linked ?? sessionStorage.getItem("spare");
  sessionStorage.removeItem("spare");
  if (linked) history.replaceState(null, "", "#/");
  const entered = ticket && (await call("/enter", { method: "POST" }, ticket).catch(() => null));
  if (entered) {
    ({ secret } = await entered.json());
  } else {
    await new Promise((done) => {
      tabs.addEventListener("message", done, { once: true });
      setTimeout(done, 500);
      tabs.postMessage(null);
    });
  }
}

tabs.addEventListener("message", ({ data }) => {
  if (data) secret ??= data;
  else if (secret) tabs.postMessage(secret);
});
addEventListener("pagehide", () => spare && sessionStorage.setItem("spare", spare));
// Each answer brings a fresh spare ticket, and some views ask for nothing more.
setInterval(() => secret && call("/icon.svg").catch(() => {}), 8000);
