// The files of a change: loading their lines, nearest first, ticking them off, and keeping the reader's place.

import * as comments from "./comments.js";
import { all, complain, one, view } from "./dom.js";
import { keep } from "./drafts.js";
import { parse, read } from "./server.js";

const LINES_A_REQUEST = 1200;
// Once this many are in the page, a file is loaded only when the reader comes near it.
const LINES_AHEAD = 40000;
// Just below a file's own heading, which sticks to the top.
const READING_HEIGHT = 48;

// `lines` has, by file, the unchanged lines that were asked for, and `open` the files that were opened or closed.
let reading, options, loading, loaded;

// Each heading that sticks costs time in every frame, so only those of the files near the window do.
const nearness = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => target.classList.toggle("near", isIntersecting)),
  { rootMargin: "100%" },
);

export const files = () => all(".change .file");
const linkTo = (file) => one(`.tree a[href="#${file.id}"]`);
const isViewed = (file) => one(".viewed input", file).checked;
const storageKey = () => `reading ${view().drafts}`;

// The file at the top of the window, or else the next one.
export const fileInView = () => files().find((file) => file.getBoundingClientRect().bottom > READING_HEIGHT + 1);

async function load(batch) {
  const { old, new: fresh } = batch[0].closest(".change").dataset;
  const at = batch.map((file) => file.dataset.number);
  const query = new URLSearchParams({ ...options, old, new: fresh, at, lines: reading.lines[at] ?? "" });
  const bodies = parse(await read(`/task/${view().name}/files?${query}`));
  for (const file of batch.filter((each) => each.isConnected)) {
    one(".body", file).replaceWith(one(`[data-number="${file.dataset.number}"]`, bodies));
    loaded += Number(file.dataset.size);
    comments.attach(file);
  }
}

export const ensure = async (file) => one(".pending", file) && load([file]);

function nextBatch() {
  const distance = (file) => {
    const { top, bottom } = file.getBoundingClientRect();
    return bottom < 0 ? -3 * bottom : Math.max(0, top);
  };
  const waiting = all(".change details[open] > .pending").map((body) => body.closest(".file"));
  const nearest = waiting.map((file) => [distance(file), file]).sort((a, b) => a[0] - b[0]);
  const batch = [];
  let room = nearest[0]?.[0] < innerHeight ? LINES_A_REQUEST / 4 : LINES_A_REQUEST;
  for (const [away, file] of nearest) {
    room -= Number(file.dataset.size) + 10;
    const isAlone = reading.lines[file.dataset.number];
    if ((batch.length && (room < 0 || isAlone)) || (loaded > LINES_AHEAD && away > 4 * innerHeight)) break;
    batch.push(file);
    if (isAlone) break;
  }
  return batch;
}

export async function fill() {
  if (loading) return;
  loading = true;
  try {
    for (let batch; (batch = nextBatch()).length; ) await load(batch);
  } catch (error) {
    complain("view", error);
  }
  loading = false;
}

export async function showLines(file, lines) {
  const { number } = file.dataset;
  reading.lines[number] = [reading.lines[number], lines].filter(Boolean).join();
  await load([file]);
  remember();
}

export const unviewed = () => files().filter((file) => !isViewed(file)).length;

function showProgress() {
  one("#progress")?.replaceChildren(`${files().length - unviewed()} viewed`);
}

function tick(file) {
  keep("viewed", file.dataset.path, isViewed(file) ? file.dataset.content : null);
  one("details", file).open = !isViewed(file);
  linkTo(file).classList.toggle("ticked", isViewed(file));
  if (file.getBoundingClientRect().top < 0) file.scrollIntoView();
  showProgress();
}

export async function goTo(file) {
  file.scrollIntoView();
  one("summary", file).focus({ preventScroll: true });
  if (one("details[open]", file)) await ensure(file);
  file.scrollIntoView();
}

export async function open(file, line) {
  if (!file) return complain("place", { message: "That file is not among those shown." });
  complain("place", null);
  reading.open[file.dataset.number] = one("details", file).open = true;
  await goTo(file).catch((error) => complain("view", error));
  const row = line && all(".lines :is(.add, .same)", file).find((each) => each.children[1].textContent === line);
  if (row) await returnTo({ file: file.dataset.number, row: numbers(row), top: innerHeight / 3 });
}

// The first line of the file that is not hidden under its heading.
export function rowInView(file) {
  const isBelow = (each) => each.getBoundingClientRect().bottom > READING_HEIGHT;
  const block = all("details[open] .lines", file).find(isBelow);
  return block && all("p:not(.none)", block).find(isBelow);
}

const numbers = (row) => all("i", row).map((cell) => cell.textContent).join();

export function remember() {
  if (view().view !== "task" || !reading) return;
  const file = one(".change")?.getBoundingClientRect().top < 0 ? fileInView() : null;
  const row = file && rowInView(file);
  const top = file ? (row ?? file).getBoundingClientRect().top : -scrollY;
  reading.place = { file: file?.dataset.number, row: row && numbers(row), top };
  sessionStorage.setItem(storageKey(), JSON.stringify(reading));
  if (!file || linkTo(file).ariaCurrent) return;
  one(".tree [aria-current]")?.removeAttribute("aria-current");
  linkTo(file).ariaCurrent = "true";
  const [link, tree] = [linkTo(file), one(".branches")].map((each) => each.getBoundingClientRect());
  if (link.top < tree.top || link.bottom > tree.bottom) one(".branches").scrollBy(0, link.top - tree.top - tree.height / 3);
}

async function returnTo({ file: number, row: wanted, top }) {
  const file = number && one(`.file[data-number="${number}"]`);
  if (!file) return scrollTo(0, -top);
  file.scrollIntoView();
  if (wanted) await ensure(file);
  const row = all(".lines p", file).find((each) => numbers(each) === wanted);
  // A block has its true height only once it has been in sight.
  for (let pass = 0; pass < 3 && file.isConnected; pass++) {
    scrollBy(0, (row ?? file).getBoundingClientRect().top - (row || !wanted ? top : 0));
    if (!document.hidden) await new Promise(requestAnimationFrame);
  }
}

// Called with each new view of a task. A place is kept only in the very same change.
export async function restore(layout) {
  const of = `${one(".change")?.dataset.old} ${one(".change")?.dataset.new}`;
  const stored = JSON.parse(sessionStorage.getItem(storageKey()));
  reading = stored?.of === of ? stored : { of, lines: {}, open: {}, place: { top: 0 } };
  [options, loaded] = [layout, 0];
  if (one(".change")) keep("shown", view().commit, true);
  nearness.disconnect();
  for (const file of files()) {
    nearness.observe(file);
    const { number, size } = file.dataset;
    const details = one("details", file);
    if (reading.lines[number]) one(".body", file).className = "body pending";
    details.open = reading.open[number] ?? (details.open || comments.hasComments(file));
    if (isViewed(file)) linkTo(file).classList.add("ticked");
    if (one(".pending", file)) one(".pending", file).style.height = `${20 * Math.min(Number(size) + 6, 5000)}px`;
    else comments.attach(file);
  }
  showProgress();
  await returnTo(reading.place);
  fill();
}

function findFile(text) {
  for (const link of all(".tree a")) link.hidden = !link.title.toLowerCase().includes(text.toLowerCase());
  for (const folder of all(".tree details")) folder.hidden = !one("a:not([hidden])", folder);
}

let settling;
addEventListener("scroll", () => {
  if (view().view !== "task") return;
  settling ??= setTimeout(() => {
    settling = null;
    remember();
    fill();
  }, 200);
});
addEventListener("pagehide", remember);
addEventListener("toggle", ({ target }) => target.matches(".file > details[open]") && one(".pending", target) && fill(), true);
addEventListener("input", ({ target }) => target.id === "find-file" && findFile(target.value));
addEventListener("change", ({ target }) => {
  if (!target.matches(".viewed input")) return;
  delete reading.open[target.closest(".file").dataset.number];
  tick(target.closest(".file"));
});
addEventListener("click", (event) => {
  const on = (selector) => event.target.closest(selector);
  if (on(".file summary")) reading.open[on(".file").dataset.number] = !on("details").open;
  if (on("[data-lines]")) showLines(on(".file"), on("[data-lines]").dataset.lines).catch((error) => complain("view", error));
  if (on(".tree a")) {
    event.preventDefault();
    open(document.getElementById(on("a").hash.slice(1)));
  }
});
