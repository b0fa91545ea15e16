// Comments on lines of the change. They are drafts, kept in this tab until a decision takes them along.

import { all, make, one } from "./dom.js";

let key;
let drafts = [];

export const written = () => drafts.filter((draft) => draft.text.trim());

function place(row) {
  const [old, fresh, code] = [...row.children].map((cell) => cell.textContent);
  return { path: row.closest(".file").dataset.path, line: Number(fresh || old), removed: !fresh, code };
}

const same = (a, b) => ["path", "line", "removed", "code"].every((field) => a[field] === b[field]);

function save() {
  sessionStorage.setItem(key, JSON.stringify(written()));
  const count = written().length;
  const words = count ? `${count} comment${count > 1 ? "s" : ""} to send.` : "Click a line's number to comment.";
  one("#tally")?.replaceChildren(words);
}

function discard(draft) {
  drafts = drafts.filter((each) => each !== draft);
  all(".comment").find((box) => box.draft === draft)?.remove();
  save();
}

function attach(row, draft) {
  const editor = make("textarea", { value: draft.text, rows: 2, placeholder: "What should change here?" });
  editor.ariaLabel = `Comment on line ${draft.line} of ${draft.path}`;
  editor.oninput = () => {
    draft.text = editor.value;
    save();
  };
  editor.onblur = () => draft.text.trim() || setTimeout(() => discard(draft));
  const remove = make("button", { onclick: () => discard(draft) }, "Remove");
  row.after(make("div", { className: "comment", draft }, editor, remove));
}

export function begin(row) {
  if (!row?.matches(".commentable .lines p:not(.note)")) return;
  if (!row.nextElementSibling?.draft) {
    drafts.push({ ...place(row), text: "" });
    attach(row, drafts.at(-1));
  }
  one("textarea", row.nextElementSibling).focus();
}

// A comment whose line has since changed is still listed, and sent with the line that it quotes.
export function restore(name) {
  key = `comments ${name}`;
  drafts = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  const open = one(".change")?.classList.toggle("commentable", !!one("[data-holds]"));
  for (const draft of open ? drafts : []) {
    const file = all(".change .file").find((each) => each.dataset.path === draft.path);
    const row = file && all(".lines p", file).find((each) => same(place(each), draft));
    if (row) attach(row, draft);
  }
  for (const reason of all("textarea[name=reason]")) {
    const its = `${key} ${reason.form.dataset.verb}`;
    reason.value = sessionStorage.getItem(its) ?? "";
    reason.oninput = () => sessionStorage.setItem(its, reason.value);
  }
  save();
}

export function list(into) {
  const item = (draft) => {
    const onclick = () => {
      discard(draft);
      list(into);
    };
    const where = make("code", { className: "muted" }, `${draft.path}:${draft.line}`);
    const remove = make("button", { type: "button", onclick }, "Remove");
    return make("li", {}, make("p", { className: "words" }, where, "\n", draft.text), remove);
  };
  into.replaceChildren(...written().map(item));
}

export function clear(name) {
  for (const part of ["", " accept", " rework"]) sessionStorage.removeItem(`comments ${name}${part}`);
}
