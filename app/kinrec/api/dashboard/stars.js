// A row of buttons that gives a rating. It is one stop for Tab; the arrow keys move within it.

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
      onclick: () => onrate(n * worth),
    };
    return h("button", attributes, n ? "★" : "✕");
  };
  const buttons = [0, 1, 2, 3, 4, 5].map(button);
  const onkeydown = ({ key, target }) => buttons[buttons.indexOf(target) + STEPS[key]]?.focus();
  const onfocusin = ({ target }) => buttons.forEach((b) => (b.tabIndex = b === target ? 0 : -1));
  const role = { role: "toolbar", "aria-label": `Rate ${title}` };
  return h("span", { class: "stars", onkeydown, onfocusin, ...role }, buttons);
}
