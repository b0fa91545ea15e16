// Shows the view that the address names, keeps it fresh, and turns keys and clicks into actions.

import * as comments from "./comments.js";
import { all, notice, one } from "./dom.js";
import { act, parse, read, signIn } from "./server.js";

const main = one("main");
const address = () => (location.hash.startsWith("#/") ? location.hash.slice(1) : "/");
const view = () => main.firstElementChild?.dataset ?? {};
// Counts the views asked for, so that a slow answer never replaces a later one.
let turn = 0;
let shown, cursor, acting;

function complain(error, passing = false) {
  one("#trouble").replaceChildren(...(error ? [notice("bad", error.message, error.hint)] : []));
  one("#trouble").passing = passing;
}

function ages() {
  const words = new Intl.RelativeTimeFormat("en", { style: "narrow" });
  for (const time of all("time")) {
    const minutes = (Date.now() - Date.parse(time.dateTime)) / 60000;
    const [size, unit] = minutes < 60 ? [1, "minute"] : minutes < 1440 ? [60, "hour"] : [1440, "day"];
    if (minutes > -1) time.textContent = minutes < 1 ? "just now" : words.format(-Math.floor(minutes / size), unit);
  }
}

async function show({ refresh = false } = {}) {
  const mine = refresh ? turn : ++turn;
  const html = await read(address());
  if (mine !== turn || (refresh && html === shown)) return;
  const fresh = parse(html);
  const focused = document.activeElement.getAttribute("href");
  const panned = refresh ? one(".wide")?.scrollLeft : 0;
  const editing = document.activeElement.id === "find" && fresh.dataset.view === "board";
  if (editing) one("#groups").replaceWith(one("#groups", fresh));
  else main.replaceChildren(fresh);
  if (refresh) all("main a").find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  if (panned) one(".wide")?.scrollTo(panned, 0);
  [shown, cursor] = [html, null];
  document.title = `${fresh.dataset.title} · git loop`;
  for (const link of all("[data-views]")) link.ariaCurrent = link.dataset.views.split(" ").includes(view().view) ? "page" : null;
  for (const log of all("pre.tail")) log.scrollTop = log.scrollHeight;
  ages();
  if (view().view === "task") comments.restore(view().name);
  if (one("[data-pale]")) colour(fresh).catch(() => {});
}

// A long diff arrives plain below its top, and gets its colours here.
async function colour(task) {
  const coloured = parse(await read(`/task/${task.dataset.name}?colour=all`));
  const [ours, theirs] = [task, coloured].map((each) => all(".lines code", each));
  for (const [number, code] of ours.entries()) {
    if (theirs[number]?.textContent === code.textContent) code.replaceWith(theirs[number]);
    if (number % 250 === 0) await new Promise((later) => setTimeout(later));
  }
  for (const file of all("[data-pale]", task)) delete file.dataset.pale;
}

async function navigate() {
  if (location.hash.startsWith("#key=")) await signIn();
  complain(null);
  try {
    await show();
    scrollTo(0, 0);
  } catch (error) {
    main.replaceChildren();
    one("[aria-current]")?.removeAttribute("aria-current");
    document.title = "git loop";
    complain(error);
  }
}

// A checkpoint that can be decided on never changes under its reader: they are told, and choose when.
async function followTask() {
  const task = main.firstElementChild;
  const pulse = parse(await read(`/task/${task.dataset.name}/pulse`));
  if (!task.isConnected || acting) return;
  const { version, state, commit } = pulse.dataset;
  const output = one("#output");
  if (output && pulse.textContent && output.textContent !== pulse.textContent) {
    const atEnd = output.scrollTop + output.clientHeight > output.scrollHeight - 30;
    output.textContent = pulse.textContent;
    if (atEnd) output.scrollTop = output.scrollHeight;
  }
  if (version === task.dataset.version) return;
  if (!one("[data-holds], main dialog[open]")) return show({ refresh: true });
  const moved = commit === task.dataset.commit ? "" : `, at ${commit.slice(0, 7)}`;
  one("#stale p").textContent = `This task has changed. It is now ${state}${moved}.`;
  one("#stale").hidden = false;
}

async function follow() {
  const began = performance.now();
  try {
    if (view().view === "task" && !document.hidden) await followTask();
    else if (["board", "features", "feature"].includes(view().view)) await show({ refresh: true });
    if (one("#trouble").passing) complain(null);
  } catch (error) {
    complain(error, true);
  }
  ages();
  // A large repository is asked less often, so that the page never takes much of the machine.
  setTimeout(follow, Math.max(document.hidden ? 10000 : 700, 8 * (performance.now() - began)));
}

const WAITING = {
  accept: "Signing. If your key needs a passphrase or a touch, look at the terminal that runs git loop ui.",
  land: "Merging, and running the checks on the result.",
  run: "Starting the worker.",
};
WAITING.rework = WAITING.accept;

async function submit(form) {
  const { name, commit } = view();
  const { verb } = form.dataset;
  const fields = new FormData(form);
  const decides = fields.has("reason");
  const body = { commit, reason: fields.get("reason") ?? "", allow_test_changes: fields.has("allow_test_changes") };
  const tell = (...what) => one(".outcome", form).replaceChildren(notice(...what));
  try {
    tell("busy", WAITING[verb]);
    await act(verb, name, { ...body, comments: decides ? comments.written() : [] });
  } catch (error) {
    return tell("bad", error.message, error.hint);
  }
  if (decides) comments.clear(name);
  complain(null);
  if (fields.has("then")) {
    tell("busy", WAITING[fields.get("then")]);
    await act(fields.get("then"), name, { commit }).catch(complain);
  }
  await show();
  scrollTo(0, 0);
}

async function alone(work) {
  if (acting) return;
  acting = true;
  document.body.classList.add("acting");
  await work().catch(complain);
  document.body.classList.remove("acting");
  acting = false;
}

function ask(verb) {
  const dialog = one(`#ask-${verb}`);
  all(".findings", dialog).forEach(comments.list);
  dialog.showModal();
  one("textarea, .primary", dialog)?.focus();
}

function point(row) {
  cursor?.classList.remove("cursor");
  cursor = row;
  row.classList.add("cursor");
  row.scrollIntoView({ block: "nearest" });
}

function step(by, hunks = false) {
  if (view().view !== "task") {
    const links = all("main a.row");
    return links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
  }
  const rows = all(".change .file[open] .lines p");
  const starts = (row) => !row.previousElementSibling && row.parentElement.previousElementSibling.matches(".hunk");
  let at = rows.indexOf(cursor) + by;
  while (hunks && rows[at] && !starts(rows[at])) at += by;
  if (rows[at]) point(rows[at]);
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  n: () => step(1, true),
  p: () => step(-1, true),
  c: () => comments.begin(cursor),
  "/": () => one("#find")?.focus(),
};

addEventListener("keydown", (event) => {
  const confirms = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  const dialog = one("dialog[open]");
  // A field of a dialog that has just closed keeps the focus until the next frame.
  const inField = event.target.matches("input, textarea") && !event.target.closest("dialog");
  if (dialog) {
    if (confirms && !event.repeat) one("form", dialog)?.requestSubmit();
  } else if (inField) {
    if (confirms || event.key === "Escape" || (event.key === "Enter" && event.target.id === "find")) event.target.blur();
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey) {
    const button = all("[data-key]").find((each) => each.dataset.key === event.key && !each.closest("[hidden]"));
    if (!button && !KEYS[event.key]) return;
    event.preventDefault();
    if (button) button.click();
    else KEYS[event.key]();
  }
});

addEventListener("click", (event) => {
  const on = (selector) => event.target.closest(selector);
  if (on("[data-ask]")) ask(on("[data-ask]").dataset.ask);
  if (on("[data-close]")) on("dialog").close();
  if (on("[data-reload]")) navigate();
  if (on("[data-do]")) alone(() => act(on("[data-do]").dataset.do, view().name, { commit: view().commit }));
  if (on(".change .lines p")) point(on(".lines p"));
  if (on(".change .lines i")) comments.begin(cursor);
  if (on(".contents a")) {
    event.preventDefault();
    document.getElementById(on("a").hash.slice(1)).scrollIntoView();
  }
  if (on("#theme")) {
    const dark = (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    localStorage.theme = document.documentElement.dataset.theme = dark ? "light" : "dark";
  }
});

addEventListener("submit", (event) => {
  event.preventDefault();
  alone(() => submit(event.target));
});

let typing;
addEventListener("input", ({ target }) => {
  if (target.id !== "find") return;
  history.replaceState(null, "", `#/?${new URLSearchParams({ find: target.value })}`);
  clearTimeout(typing);
  typing = setTimeout(() => show().catch(complain), 150);
});

addEventListener("hashchange", navigate);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
await signIn();
await navigate();
follow();
