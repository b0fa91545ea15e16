// What is typed or ticked goes to the server at once. Until the server has it, it waits in the browser's storage.

import { all, complain, view } from "./dom.js";
import { act } from "./server.js";

const WAITS = "draft ";
let sending = Promise.resolve();
let timer;

// The drafts of the view on screen.
export let typed = { comments: {}, texts: {} };

// `kind` is comments, texts, viewed or shown, and a `value` of null removes one. `of` is the view that it belongs to.
export function keep(kind, name, value, of = view()) {
  const { clone, drafts, commit } = of;
  localStorage.setItem(WAITS + JSON.stringify([clone, drafts, kind, name]), JSON.stringify({ value, commit }));
  if (drafts === view().drafts && typed[kind]) {
    if (value) typed[kind][name] = value;
    else delete typed[kind][name];
  }
  clearTimeout(timer);
  timer = setTimeout(flush, 100);
}

async function send() {
  for (const key of Object.keys(localStorage).filter((each) => each.startsWith(WAITS))) {
    const stored = localStorage.getItem(key);
    if (stored === null) continue;
    const [clone, drafts, kind, name] = JSON.parse(key.slice(WAITS.length));
    const { value, commit } = JSON.parse(stored);
    try {
      await act(`draft/${drafts}`, { clone, commit, [kind]: { [name]: value } });
    } catch (error) {
      if (error.status === 409) continue; // It is another repository's, which was once served on this port.
      const message = `What you typed is kept only in this browser for now: ${error.message}`;
      if (error.status !== 401) complain("drafts", { message, hint: error.hint });
      return;
    }
    if (localStorage.getItem(key) === stored) localStorage.removeItem(key);
  }
  complain("drafts", null);
}

export const flush = () => (sending = sending.then(send));

export function restore() {
  typed = JSON.parse(view().typed ?? '{"comments": {}, "texts": {}}');
  for (const box of all("[data-draft]")) box.value = typed.texts[box.dataset.draft] ?? box.value;
}

addEventListener("input", ({ target }) => target.dataset.draft && keep("texts", target.dataset.draft, target.value || null));
