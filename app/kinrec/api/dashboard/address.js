// The page and its choices live in the fragment, so that any view can be bookmarked.

/** Repeats a name for each element of an array, and leaves out what is empty. */
export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter((each) => (each ?? "") !== "")
      .map((each) => [name, each]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const linkTo = (page, values = {}) => `#/${page}${queryString(values)}`;

export function currentAddress() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)(.*)/);
  return { page, query: new URLSearchParams(query) };
}

/** Records the page's choices without drawing it again. */
export function remember(values) {
  history.replaceState(null, "", linkTo(currentAddress().page, values));
}
