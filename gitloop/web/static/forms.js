// Sending a form. Each task has one action at a time, and its outcome is told wherever the reader has gone since.

import { unviewed } from "./change.js";
import * as comments from "./comments.js";
import { all, complain, counted, notice, one, view } from "./dom.js";
import { flush, keep, typed } from "./drafts.js";
import { act } from "./server.js";

const SIGNING = "Signing. If your key needs a passphrase or a touch, look at the terminal that runs git loop ui.";
const WAITING = {
  accept: SIGNING,
  rework: SIGNING,
  approve: SIGNING,
  land: "Merging, and running the checks on the result.",
  run: "Starting the worker.",
  compare: "Running each try on the others' new tests.",
  start: "Making its worktree.",
};

// What each task is waiting for.
const acting = new Map();

export const isActing = () => acting.has(view().name);

export function showActing() {
  one("main").classList.toggle("acting", isActing());
  one("#acting")?.replaceChildren(acting.get(view().name) ?? "");
}

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  return field.type === "number" ? field.valueAsNumber : field.value;
}

async function submit(form, of) {
  const fields = all("[name]:not([name=then])", form).map((field) => [field.name, valueOf(field)]);
  const { allow_external, ...given } = Object.fromEntries(fields);
  const sent = "sendsComments" in form.dataset ? { ...typed.comments } : {};
  const then = one("[name=then]:checked", form)?.value;
  const step = (verb, path, body) => {
    acting.set(of.name, WAITING[verb] ?? "Sending.");
    showActing();
    one(".outcome", form).replaceChildren(notice("busy", acting.get(of.name)));
    return act(path, body);
  };
  const { verb } = form.dataset;
  let { name, commit } = of;
  try {
    if (name) await step(verb, `${verb}/${name}`, { ...given, commit, allow_external, comments: sent });
    else ({ name, commit } = await step(verb, verb, given));
  } catch (error) {
    one(".outcome", form).replaceChildren(notice("bad", error.message, error.hint));
    if (!form.checkVisibility()) tellElsewhere(name, error);
    return;
  }
  for (const id of Object.keys(sent)) keep("comments", id, null, of);
  for (const box of all("[data-draft]", form)) keep("texts", box.dataset.draft, null, of);
  if (then) await step(then, `${then}/${name}`, { commit, allow_external }).catch((error) => tellElsewhere(name, error));
  await flush();
  form.reset();
  one(".outcome", form).replaceChildren();
  form.closest("dialog")?.close();
  if (form.contains(document.activeElement)) document.activeElement.blur();
  if (!of.name && form.isConnected) location.hash = `#/task/${name}`;
}

// A new task's agent would be refused its first round, so that is said before the task is made.
function lacksLeave(form) {
  const { allow_external: leave, command, then } = form.elements;
  if (!one("[data-external]:checked", form) || leave.checked || command.value.trim() || !then.checked) return false;
  one(".outcome", form).replaceChildren(notice("warn", "This agent can work only if you let it send code to its service."));
  leave.focus();
  return true;
}

function tellElsewhere(name, { message, hint }) {
  complain(`task ${name}`, { message: name && !message.startsWith(name) ? `${name}: ${message}` : message, hint });
}

addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isActing() || lacksLeave(event.target)) return;
  const of = { ...view() };
  complain(`task ${of.name}`, null);
  try {
    await submit(event.target, of);
  } finally {
    acting.delete(of.name);
    showActing();
  }
  dispatchEvent(new Event("acted"));
});

export function ask(verb) {
  const dialog = one(`#ask-${verb}`);
  all(".findings", dialog).forEach(comments.list);
  if (!isActing()) one(".outcome", dialog)?.replaceChildren();
  const left = unviewed();
  const hasBegun = one(".viewed :checked");
  one("#unviewed")?.replaceChildren(left && hasBegun ? `You have not marked ${counted(left, "file")} as viewed.` : "");
  const isUnsent = typed.texts.reason || Object.keys(typed.comments).length;
  if (isUnsent && ["run", "extend", "approve"].includes(verb)) {
    one(".outcome", dialog).replaceChildren(notice("warn", "The worker will not get what you have typed until you send it."));
  }
  dialog.showModal();
  one("textarea, [required], .primary", dialog)?.focus();
}
