export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Strings among the children become text, never markup.
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// The data of the view on screen.
export const view = () => one("main").firstElementChild?.dataset ?? {};

export function notice(tone, message, hint) {
  const words = make("p", { className: "words" }, message);
  return make("div", { className: `notice ${tone}` }, words, hint ? make("code", {}, hint) : "");
}

// Each topic has one banner. Telling the topic again with no error takes it away.
export function complain(topic, error) {
  const told = all("#trouble > *").find((each) => each.topic === topic);
  if (told && told.message === error?.message) return;
  told?.remove();
  if (!error) return;
  const box = Object.assign(notice("bad", error.message, error.hint), { topic, message: error.message });
  box.prepend(make("button", { onclick: () => box.remove() }, "Dismiss"));
  one("#trouble").append(box);
}
