export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Strings among the children become text, never markup.
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function notice(tone, message, hint) {
  const sentence = make("p", { className: "words sentence" }, message);
  return make("div", { className: `notice ${tone}` }, sentence, hint ? make("code", {}, hint) : "");
}
