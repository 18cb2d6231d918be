// Which resources pass the search and the filter, and how they are grouped. No DOM here.

import { shortKind } from "./format.js";
import { countByState } from "./summary.js";

/** @import { Resource } from "./api.js" */
/** @import { Route } from "./route.js" */

/** @typedef {{ title: string, counts: [string, number][], folded: boolean }} Heading */
/** @typedef {Resource | Heading} Line */

/** @type {Record<Exclude<Route["group"], "none">, (resource: Resource) => string>} */
const TITLES = {
  namespace: ({ namespace }) => namespace ?? "Cluster-scoped",
  kind: ({ kind }) => kind,
  file: ({ source }) => source?.file ?? "In no file",
};

/**
 * Every word of the search must occur, except those that start with `-`, which must not.
 * @param {Route} route
 * @returns {(resource: Resource) => boolean}
 */
export function matcher({ search, states }) {
  const words = search.toLowerCase().match(/-?[^\s-]\S*/g) ?? [];
  return (resource) => {
    if (states.length > 0 && !states.includes(resource.state)) return false;
    return words.every((word) => {
      const text = searchText(resource);
      return word.startsWith("-") ? !text.includes(word.slice(1)) : text.includes(word);
    });
  };
}

/** @type {WeakMap<Resource, string>} */
const searchTexts = new WeakMap();

/** @param {Resource} resource */
function searchText(resource) {
  let text = searchTexts.get(resource);
  if (text === undefined) {
    const { id, kind, name, source, state, reason, message } = resource;
    text = `${id} ${shortKind(kind)}/${name} ${source?.file ?? ""} ${state} ${reason} ${message}`.toLowerCase();
    searchTexts.set(resource, text);
  }
  return text;
}

/**
 * Groups go by title, so that they hold still while their members change state.
 * @param {Resource[]} resources
 * @param {Route["group"]} group
 * @param {Set<string>} folded The titles of the groups whose members are hidden.
 * @returns {Line[]}
 */
export function grouped(resources, group, folded) {
  if (group === "none") return resources;
  return [...Map.groupBy(resources, TITLES[group])]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([title, members]) => {
      const heading = { title, counts: countByState(members), folded: folded.has(title) };
      return heading.folded ? [heading] : [heading, ...members];
    });
}
