// The service's measures. The pages name a measure with its field: "tfidf", or "tfidf:tags".

import { get } from "./api.js";
import { h } from "./dom.js";
import { choice } from "./parts.js";

export const nameOf = ({ measure, field }) => (field === "tags" ? `${measure}:tags` : measure);

export function asQuery(name) {
  const [measure, field] = name.split(":");
  return { measure, field };
}

export async function readMeasures() {
  const { measure, measures } = await get("measures");
  return { usual: measure, measures: measures.map((each) => ({ ...each, name: nameOf(each) })) };
}

/** Grouped by what they compare. `first` is an option that goes before the groups. */
export function measureChoice(measures, chosen, onchoice, first = null) {
  const groups = [...Map.groupBy(measures, (each) => each.source)].map(([source, members]) =>
    h(
      "optgroup",
      { label: `By ${source}` },
      members.map(({ name }) => new Option(name)),
    ),
  );
  return choice("Measure", [first, groups], chosen, onchoice);
}
