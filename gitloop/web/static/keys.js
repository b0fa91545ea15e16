// The keyboard, and the cursor that it moves through a change.

import * as change from "./change.js";
import * as comments from "./comments.js";
import { all, complain, one, view } from "./dom.js";

let cursor;

function point(row, block = "nearest") {
  cursor?.classList.remove("cursor");
  cursor = row;
  row.classList.add("cursor");
  row.tabIndex = -1;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block });
}

function isInSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return element.checkVisibility() && bottom > 0 && top < innerHeight;
}

// The file that has the focus, unless the reader has scrolled away from it.
function currentFile() {
  const focused = document.activeElement.closest(".file") ?? cursor?.closest(".file");
  return focused && isInSight(focused) ? focused : change.fileInView();
}

// Side by side, an unchanged line is there twice.
function rowsOf(file) {
  const isLeftCopy = (row, at) => at % 2 === 0 && row.matches(".split .same");
  return all("details[open] .lines p", file).filter((row, at) => !row.matches(".none") && !isLeftCopy(row, at));
}

async function step(by, byRuns = false) {
  if (view().view !== "task") {
    const links = all("main a.row");
    return links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
  }
  const files = change.files();
  const first = currentFile();
  for (let number = files.indexOf(first); files[number]; number += by) {
    const file = files[number];
    if (one("details[open]", file)) await change.ensure(file);
    const rows = rowsOf(file);
    let at = by > 0 ? 0 : rows.length - 1;
    if (file === first && file.contains(cursor) && isInSight(cursor)) at = rows.indexOf(cursor) + by;
    else if (file === first) at = Math.max(0, rows.indexOf(change.rowInView(file)));
    const beginsRun = () => !rows[at].matches(".same") && (!at || rows[at - 1].matches(".same"));
    while (byRuns && rows[at] && !beginsRun()) at += by;
    if (rows[at]) return point(rows[at], byRuns ? "center" : "nearest");
  }
}

function stepFile(by) {
  const files = change.files();
  const current = currentFile();
  const hasBegun = current?.contains(document.activeElement) || one(".change")?.getBoundingClientRect().top < 0;
  const file = hasBegun ? files[files.indexOf(current) + by] : current;
  return file && change.goTo(file);
}

function tickAndGoOn() {
  const file = currentFile();
  if (!file) return;
  one(".viewed input", file).click();
  const later = change.files().slice(change.files().indexOf(file));
  return change.goTo(later.find((each) => !one(".viewed input", each).checked) ?? file);
}

async function comment() {
  if (!cursor?.isConnected || !isInSight(cursor)) await step(1, true);
  comments.begin(cursor);
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  n: () => step(1, true),
  p: () => step(-1, true),
  "]": () => stepFile(1),
  "[": () => stepFile(-1),
  v: tickAndGoOn,
  o: () => currentFile()?.querySelector("summary").click(),
  e: () => currentFile() && change.showLines(currentFile(), "1-999999999"),
  c: comment,
  "/": () => one("#find, #find-file")?.focus(),
};

// Keys take their turns, since one may have to wait for a file's lines.
let pressed = Promise.resolve();

addEventListener("keydown", (event) => {
  const { target, key } = event;
  const confirms = key === "Enter" && (event.ctrlKey || event.metaKey);
  const form = one("dialog[open] form") ?? target.closest("main form:not(dialog form)");
  // A field of a dialog that has just closed keeps the focus until the next frame.
  const inField = target.matches("input:not([type=checkbox]), textarea, select") && !target.closest("dialog");
  if (form && confirms) {
    event.preventDefault();
    if (!event.repeat) form.requestSubmit();
  } else if (inField) {
    const finds = key === "Enter" && target.type === "search";
    if (!confirms && !finds && key !== "Escape") return;
    event.preventDefault();
    target.blur();
    if (finds && target.id === "find-file") one(".tree a:not([hidden])")?.click();
  } else if (!one("dialog[open]") && !event.ctrlKey && !event.metaKey && !event.altKey) {
    const control = all("[data-key]").find((each) => each.dataset.key === key && !each.closest("[hidden]"));
    if (!control && !KEYS[key]) return;
    event.preventDefault();
    if (control?.matches("textarea")) control.focus();
    else if (control) control.click();
    else pressed = pressed.then(KEYS[key]).catch((error) => complain("view", error));
  }
});

addEventListener("click", ({ target }) => {
  const row = target.closest(".change .lines p:not(.none)");
  if (!row || !getSelection().isCollapsed) return;
  point(row);
  if (target.closest("i")) comments.begin(row);
});
