// Comments on lines of the change. They are drafts until a decision, or feedback, takes them along.

import { all, counted, make, one, view } from "./dom.js";
import { keep, typed } from "./drafts.js";

function where({ path, line, removed, outdated }) {
  if (outdated) return `${path}, outdated`;
  return removed ? `${path}, removed line (was ${line})` : `${path}:${line}`;
}

const boxOf = (id) => all(".comment").find((box) => box.dataset.id === id);

function place(row) {
  const [old, fresh, code] = [...row.children].map((cell) => cell.textContent);
  const [file, change] = [row.closest(".file").dataset, row.closest(".change").dataset];
  if (fresh) return { version: change.new, path: file.path, line: Number(fresh), removed: false, code };
  return { version: change.old, path: file.oldPath, line: Number(old), removed: true, code };
}

function tally() {
  const count = Object.keys(typed.comments).length;
  one("#tally")?.replaceChildren(count ? `${counted(count, "comment")} to send.` : "Click a line's number to comment.");
  one("#unsent").hidden = !one("#unsent .card").children.length;
}

function discard(id) {
  if (typed.comments[id]) keep("comments", id, null);
  boxOf(id)?.remove();
  if (one("#unsent")) tally();
}

function editor(id, comment) {
  const text = make("textarea", { value: comment.text, rows: 2, placeholder: "What should change here?" });
  text.ariaLabel = `Comment on ${where(comment)}`;
  text.oninput = () => {
    keep("comments", id, text.value.trim() ? { ...comment, text: text.value } : null);
    tally();
  };
  text.onblur = () => text.value.trim() || setTimeout(() => discard(id));
  const box = make("div", { className: "comment" }, text, make("button", { onclick: () => discard(id) }, "Remove"));
  box.dataset.id = id;
  return box;
}

// Side by side, a box goes below both halves of its line.
function lineEnd(row) {
  if (!row.closest(".split")) return row;
  return all(":scope > p", row.parentElement).indexOf(row) % 2 ? row : row.nextElementSibling;
}

export function begin(row) {
  if (!row?.matches(".commentable .lines p:not(.none)")) return;
  const at = place(row);
  const isHere = ([, each]) => !each.outdated && ["path", "line", "removed"].every((field) => each[field] === at[field]);
  const id = Object.entries(typed.comments).find(isHere)?.[0] ?? crypto.randomUUID();
  if (!boxOf(id)) lineEnd(row).after(editor(id, { ...at, text: "" }));
  one("textarea", boxOf(id)).focus();
}

const isIn = ({ dataset }, comment) => !comment.outdated && comment.path === (comment.removed ? dataset.oldPath : dataset.path);

export const hasComments = (file) => Object.values(typed.comments).some((comment) => isIn(file, comment));

function setAside(id, comment) {
  const box = editor(id, comment);
  box.prepend(make("p", { className: "small" }, make("strong", {}, where(comment)), " ", make("code", { className: "muted" }, comment.code)));
  one("#unsent .card").append(box);
}

// Called whenever a file's lines arrive.
export function attach(file) {
  for (const [id, comment] of Object.entries(typed.comments).filter(([, each]) => isIn(file, each))) {
    if (!file.closest(".commentable")) continue;
    const isIt = (row) => row.children[comment.removed ? 0 : 1].textContent === String(comment.line);
    const row = all(comment.removed ? ".lines .del" : ".lines :is(.add, .same)", file).find(isIt);
    boxOf(id)?.remove();
    if (row) lineEnd(row).after(editor(id, comment));
    else setAside(id, comment);
  }
  tally();
}

// Whatever was typed and has no place in this view is still shown, at the top.
export function restore() {
  one(".change")?.classList.toggle("commentable", !!one("[data-takes-comments]"));
  const files = all(".commentable .file");
  for (const [id, comment] of Object.entries(typed.comments)) {
    if (!files.some((file) => isIn(file, comment))) setAside(id, comment);
  }
  for (const [name, value] of Object.entries(typed.texts)) {
    if (one(`[data-draft="${name}"]`)) continue;
    const text = make("textarea", { value, ariaLabel: `Your unsent ${name}` });
    text.dataset.draft = name;
    const onclick = () => {
      keep("texts", name, null);
      text.parentElement.remove();
      tally();
    };
    const title = make("p", { className: "small" }, make("strong", {}, `Your ${name}`));
    one("#unsent .card").append(make("div", { className: "comment" }, title, text, make("button", { onclick }, "Remove")));
  }
  tally();
}

export function list(into) {
  const item = ([id, comment]) => {
    const onclick = () => {
      discard(id);
      list(into);
    };
    const words = make("p", { className: "words" }, make("code", { className: "muted" }, where(comment)), "\n", comment.text);
    return make("li", {}, words, make("button", { type: "button", onclick }, "Remove"));
  };
  into.replaceChildren(...Object.entries(typed.comments).map(item));
}

// Moves all that is unsent of a task that has ended into the goal of a new one.
export function carryOver(goal) {
  const findings = Object.values(typed.comments).map((comment) => `${where(comment)}: ${comment.text}`);
  const words = [goal, `Follow up on ${view().name}`, ...Object.values(typed.texts), ...findings];
  keep("texts", "goal", words.filter(Boolean).join("\n\n"), { clone: view().clone, drafts: "new" });
  for (const kind of ["comments", "texts"]) Object.keys(typed[kind]).forEach((name) => keep(kind, name, null));
}
