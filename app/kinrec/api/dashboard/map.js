// The map of the catalogue, coloured by category. Choosing a category zooms in on it.

import { remember } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count, plural } from "./format.js";
import { asQuery, measureChoice, readMeasures } from "./measures.js";
import * as parts from "./parts.js";

const COLOURS = 10; // as in pages.css; the remaining categories share grey
const MARGIN = 28;
const LABELS = 24;
const CROWD = 300;
const LABEL_LETTERS = 24;
const LISTED = 8;

export function mapPage(query) {
  let measure = query.get("measure") ?? "";
  const map = parts.region(async () => {
    const { points, items, stale } = await get("map", asQuery(measure));
    if (!points.length) {
      const advice = "Load more with `kinrec import FILE`, or build a measure of text or links.";
      return parts.card(null, parts.notice("No two items are related yet", advice));
    }
    return explorer(points, items, stale);
  });
  const choices = parts.region(async () => {
    const { usual, measures } = await readMeasures().catch(() => ({ measures: [] }));
    const built = measures.filter((each) => each.built.includes("item"));
    const onchoice = (name) => {
      measure = name;
      remember({ measure });
      map.reload();
    };
    return built.length > 0 && measureChoice(built, measure || usual, onchoice);
  });
  return [parts.heading("Map", "Items that the measure relates lie close together.", choices), map];
}

function explorer(points, total, isStale) {
  const groups = groupsOf(points.toSorted((one, other) => other.ratings - one.ratings));
  const canvas = h("div", { class: "map" });
  const list = h("ul", { class: "rows" });
  let chosen = null;

  function show() {
    const shown = (chosen ? [chosen] : groups).flatMap((group) => group.points);
    shown.sort((one, other) => other.ratings - one.ratings);
    const row = (point) => {
      const note = h("span", { class: "muted aside" }, count(point.ratings));
      return h("li", {}, h("div", { class: "main" }, parts.itemLink(point.item, point)), note);
    };
    fill(list, shown.slice(0, LISTED).map(row));
    groups.forEach((group, place) => (buttons[place].ariaPressed = String(group === chosen)));
    if (canvas.clientWidth) fill(canvas, drawing(groups, chosen, shown, canvas));
  }

  const buttons = groups.map((group) => {
    const onclick = () => {
      chosen = chosen === group ? null : group;
      show();
    };
    const swatch = h("span", { class: `swatch ${group.colour}` });
    const size = h("span", { class: "muted aside" }, count(group.points.length));
    return h(
      "button",
      { class: "plain", onclick },
      swatch,
      h("span", { class: "name" }, group.name),
      size,
    );
  });
  new ResizeObserver(show).observe(canvas);
  const extent = `${count(points.length)} of ${plural(total, "item")}. Larger dots have more ratings.`;
  const legend = parts.card("Categories", h("div", { class: "categories" }, buttons));
  return h(
    "div",
    { class: "columns wide" },
    parts.card(
      null,
      canvas,
      h("p", { class: "muted" }, extent, isStale && " It lags the latest changes."),
    ),
    h("div", { class: "stack" }, legend, parts.card("Most rated", list)),
  );
}

function groupsOf(points) {
  const byName = Map.groupBy(points, (point) => point.category);
  const named = [...byName].filter(([name]) => name !== null);
  named.sort(([, one], [, other]) => other.length - one.length);
  const groups = [
    ...named
      .slice(0, COLOURS)
      .map(([name, points], n) => ({ name, points, colour: `colour-${n}` })),
    { name: "Other categories", points: named.slice(COLOURS).flatMap(([, points]) => points) },
    { name: "No category", points: byName.get(null) ?? [] },
  ];
  return groups.filter((group) => group.points.length).map((group) => ({ colour: "", ...group }));
}

/** In pixels, so that dots and labels keep their size at any width. `shown` fills the frame. */
function drawing(groups, chosen, shown, { clientWidth: width, clientHeight: height }) {
  const x = scale(
    shown.map((point) => point.x),
    width,
  );
  const y = scale(
    shown.map((point) => point.y),
    height,
  );
  const least = Math.min(5, Math.max(2, Math.sqrt((width * height) / shown.length) / 9));
  const radius = (point) => least * (1 + Math.sqrt(point.ratings / (shown[0].ratings || 1)));
  const dot = (point) => {
    const hint = h("title", {}, parts.titleOf(point.item, point));
    const circle = h("circle", { cx: x(point.x), cy: y(point.y), r: radius(point) }, hint);
    return Object.assign(circle, { item: point.item });
  };
  const layer = (group) =>
    h(
      "g",
      { class: `${group.colour} ${chosen && group !== chosen ? "faded" : ""}` },
      group.points.map(dot),
    );
  const onclick = ({ target }) => {
    if (target.item) location.hash = parts.itemLink(target.item).hash;
  };
  const places = shown.map((p) => ({ point: p, x: x(p.x), y: y(p.y), r: radius(p) }));
  const role = { role: "img", "aria-label": "The map of the catalogue" };
  return h("svg", { width, height, onclick, ...role }, groups.map(layer), labels(places, width));
}

function scale(values, pixels) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const factor = (pixels - 2 * MARGIN) / Math.max(high - low, 0.02);
  return (value) => pixels / 2 + (value - (low + high) / 2) * factor;
}

/** In the order given, above or below each dot that has room. In a crowd they may cover dots. */
function labels(dots, width) {
  const taken = [];
  const [obstacles, gap] = dots.length <= CROWD ? [dots, 16] : [[], 60];
  const isFree = ({ x, y, half }) =>
    taken.every(
      (other) => Math.abs(other.y - y) > gap || Math.abs(other.x - x) > other.half + half,
    ) &&
    obstacles.every((dot) => Math.abs(dot.y - y) > dot.r + 6 || Math.abs(dot.x - x) > dot.r + half);
  for (const { point, x, y, r } of dots) {
    const letters = [...parts.titleOf(point.item, point)];
    const text = letters.slice(0, LABEL_LETTERS).join("") + (letters[LABEL_LETTERS] ? "…" : "");
    const half = 3.2 * text.length + 2;
    const at = (y) => ({ text, half, y, x: Math.min(Math.max(x, half), width - half) });
    const label = [at(y - r - 8), at(y + r + 8)].find(isFree);
    if (label && taken.push(label) === LABELS) break;
  }
  return taken.map(({ text, x, y }) => h("text", { x, y }, text));
}
