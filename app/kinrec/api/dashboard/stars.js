// A row of buttons that gives a rating. It is one stop for Tab; the arrow keys move within it.
// A double click or a held key counts once: the next item has moved into the same place by then.

import { h } from "./dom.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** Each star is worth `worth`. `place` names the row, so that focus survives a redraw. */
export function stars(title, worth, place, onrate) {
  const button = (n) => {
    const label = n ? `Rate ${n * worth}` : "Rate 0: seen, not liked";
    const attributes = {
      class: n ? "star" : "dislike",
      title: label,
      "aria-label": label,
      "data-focus": `${place} ${n}`,
      tabindex: n === 5 ? 0 : -1,
      onclick: ({ detail }) => detail < 2 && onrate(n * worth),
    };
    return h("button", attributes, n ? "★" : "✕");
  };
  const buttons = [0, 1, 2, 3, 4, 5].map(button);
  const onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    buttons[buttons.indexOf(event.target) + STEPS[event.key]]?.focus();
  };
  const onfocusin = ({ target }) => buttons.forEach((b) => (b.tabIndex = b === target ? 0 : -1));
  const role = { role: "toolbar", "aria-label": `Rate ${title}` };
  return h("span", { class: "stars", onkeydown, onfocusin, ...role }, buttons);
}
