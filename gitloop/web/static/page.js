// Shows the view that the address names, and keeps it fresh.

import * as change from "./change.js";
import * as comments from "./comments.js";
import { all, complain, one, view } from "./dom.js";
import * as drafts from "./drafts.js";
import { ask, isActing, showActing } from "./forms.js";
import "./keys.js";
import { parse, read, signIn } from "./server.js";

const main = one("main");
const address = () => new URL(location.hash.startsWith("#/") ? location.hash.slice(1) : "/", location.origin);
const isWide = matchMedia("(min-width: 800px)");
// Counts the views asked for, so that a slow answer never replaces a later one.
let turn = 0;
let shown;

function ages() {
  const words = new Intl.RelativeTimeFormat("en", { style: "narrow" });
  for (const time of all("time")) {
    const minutes = (Date.now() - Date.parse(time.dateTime)) / 60000;
    const [size, unit] = minutes < 60 ? [1, "minute"] : minutes < 1440 ? [60, "hour"] : [1440, "day"];
    if (minutes > -1) time.textContent = minutes < 1 ? "just now" : words.format(-Math.floor(minutes / size), unit);
  }
}

// A change on screen is never swapped for another under its reader: they are told, and choose when.
const hasMoved = ({ base, commit }) => one(".change") && (base !== view().base || commit !== view().commit);
const isBusy = () => one("main dialog[open]") || document.activeElement.matches("main :is(textarea, input[type=search])");

function sayStale(now) {
  const at = now.commit === view().commit ? "" : `, at ${now.commit.slice(0, 7)}`;
  one("#stale p").textContent = `This task has changed. It is now ${now.state}${at}.`;
  one("#stale").hidden = false;
  one("[data-ask=accept]")?.toggleAttribute("hidden", !["verified", "needs-review"].includes(now.state));
  one("[data-ask=land]")?.toggleAttribute("hidden", now.state !== "accepted");
}

// With `refresh`, nobody asked for it. With `newer`, the reader asked for the task's latest checkpoint.
async function show({ refresh = false, newer = false } = {}) {
  const mine = refresh ? turn : ++turn;
  const { pathname, searchParams } = address();
  const layout = { space: searchParams.get("space") ?? "", split: localStorage.split && isWide.matches ? "yes" : "" };
  searchParams.set("split", layout.split);
  // A refresh keeps to the side of the change that is on screen.
  if (refresh && view().show) searchParams.set("show", view().show);
  await drafts.flush();
  const html = await read(`${pathname}?${searchParams}`);
  if (mine !== turn || (refresh && html === shown)) return;
  const fresh = parse(html);
  const isSameTask = fresh.dataset.view === "task" && fresh.dataset.drafts === view().drafts;
  if (isSameTask && !newer && (hasMoved(fresh.dataset) || (refresh && isBusy()))) return sayStale(fresh.dataset);
  change.remember();
  place(fresh, refresh);
  shown = html;
  drafts.restore();
  showActing();
  prepareLikely();
  if (view().view !== "task") return refresh || scrollTo(0, 0);
  comments.restore();
  await change.restore(layout);
}

// The server gets the tasks that the reader is likely to open next ready, one at a time.
let preparing = false;
async function prepareLikely() {
  if (preparing) return;
  preparing = true;
  await new Promise((later) => setTimeout(later, view().view === "task" ? 2000 : 0));
  for (const link of all("[data-likely]")) {
    if (link.isConnected) await read(`/task/${link.dataset.likely}/prepare`).catch(() => {});
  }
  preparing = false;
}

function place(fresh, refresh) {
  const focused = document.activeElement.getAttribute("href");
  const panned = refresh ? one(".wide")?.scrollLeft : undefined;
  const editing = document.activeElement.id === "find" && fresh.dataset.view === "board";
  if (editing) one("#groups").replaceWith(one("#groups", fresh));
  else main.replaceChildren(fresh);
  if (refresh && focused) all("main a").find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  if (!refresh) one("main [autofocus]")?.focus();
  const troubled = one(".node.bad, .node.warn")?.getBoundingClientRect();
  one(".wide")?.scrollTo(panned ?? (troubled ? troubled.right + 60 - one(".wide").clientWidth : 0), 0);
  document.title = `${fresh.dataset.title} · git loop`;
  for (const link of all("[data-views]")) link.ariaCurrent = link.dataset.views.split(" ").includes(view().view) ? "page" : null;
  for (const log of all(".tail")) log.scrollTop = log.scrollHeight;
  ages();
}

async function navigate(how) {
  const ticket = location.hash.match(/^#key=([\w-]+)$/)?.[1];
  // A new link in an old tab leads back to the screen that the tab had.
  if (ticket) history.replaceState(null, "", sessionStorage.screen ?? "#/");
  if (ticket || !turn) await signIn(ticket);
  sessionStorage.screen = location.hash || "#/";
  try {
    await show(how);
    complain("view", null);
  } catch (error) {
    main.replaceChildren();
    shown = null;
    one("[aria-current]")?.removeAttribute("aria-current");
    document.title = "git loop";
    complain("view", error);
  }
}

function followOutput(entries) {
  const output = one("#output");
  if (!output || !entries.length) return;
  const atEnd = output.scrollTop + output.clientHeight > output.scrollHeight - 30;
  // What has not changed stays, open or selected as it is.
  const old = [...output.children];
  const kept = entries.findIndex((entry, at) => entry.textContent !== old[at]?.textContent);
  if (kept < 0) return;
  old.slice(kept).forEach((entry) => entry.remove());
  output.append(...entries.slice(kept));
  if (atEnd) output.scrollTop = output.scrollHeight;
}

async function followTask(hasActed) {
  const task = main.firstElementChild;
  const pulse = parse(await read(`/task/${task.dataset.name}/pulse`));
  if (!task.isConnected || isActing()) return;
  followOutput([...pulse.children]);
  if (pulse.dataset.version === task.dataset.version) return change.fill();
  // Nor does a review lose its buttons because someone else has set the task running.
  const isTakenUp = !hasActed && pulse.dataset.state === "running" && one("[data-ask=rework]");
  if (hasMoved(pulse.dataset) || isBusy() || isTakenUp) sayStale(pulse.dataset);
  else await show({ refresh: true });
}

async function refresh(event) {
  try {
    await drafts.flush();
    if (view().view === "task" && !document.hidden) await followTask(event?.type === "acted");
    else if ([undefined, "board", "features", "feature", "tries"].includes(view().view)) await show({ refresh: true });
    complain("view", null);
  } catch (error) {
    complain("view", error);
  }
  ages();
}

async function follow() {
  const began = performance.now();
  await refresh();
  // A large repository is asked less often, so that the page never takes much of the machine.
  setTimeout(follow, document.hidden ? 10000 : Math.min(Math.max(700, 8 * (performance.now() - began)), 8000));
}

function setOption(setting) {
  const { pathname, searchParams } = address();
  searchParams.set(...setting.split("="));
  history.replaceState(null, "", `#${pathname}?${searchParams}`);
  return navigate();
}

// A flag is about the whole change, so its line may be no part of what is new.
async function goToFlag({ go: path, line }) {
  if (view().show === "since") await setOption("show=all");
  await change.open(change.files().find((file) => file.dataset.path === path), line);
}

async function carryOver() {
  comments.carryOver(JSON.parse(parse(await read("/new")).dataset.typed).texts.goal);
  location.hash = "#/new";
}

addEventListener("click", ({ target }) => {
  const on = (selector) => target.closest(selector);
  if (on("[data-ask]")) ask(on("[data-ask]").dataset.ask);
  if (on("[data-close]")) on("dialog").close();
  if (on("[data-reload]")) navigate({ newer: true });
  if (on("[data-set]")) setOption(on("[data-set]").dataset.set);
  if (on("[data-go]")) goToFlag(on("[data-go]").dataset);
  if (on("#carry-over")) carryOver().catch((error) => complain("view", error));
  if (on("#split")) {
    localStorage.split = localStorage.split ? "" : "yes";
    navigate();
  }
  if (on("#theme")) {
    const dark = (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    localStorage.theme = document.documentElement.dataset.theme = dark ? "light" : "dark";
  }
});

let typing;
addEventListener("input", ({ target }) => {
  if (target.id !== "find") return;
  history.replaceState(null, "", `#/?${new URLSearchParams({ find: target.value })}`);
  clearTimeout(typing);
  typing = setTimeout(navigate, 150);
});

addEventListener("hashchange", () => {
  // An error that has been shown follows the reader only to its own task.
  const kept = ["view", "drafts", address().pathname.replace("/task/", "task ")];
  for (const told of all("#trouble > *")) if (!kept.includes(told.topic)) told.remove();
  navigate();
});
addEventListener("acted", refresh);
addEventListener("signed-in", refresh);
addEventListener("visibilitychange", () => document.hidden || refresh());
history.scrollRestoration = "manual";
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
await navigate();
follow();
