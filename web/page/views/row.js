// One resource: its state, what it waits for, and where it is written.

import { element } from "../dom.js";
import { number, position } from "../format.js";
import { navigate } from "../route.js";
import { age } from "./age.js";
import { icon } from "./icon.js";
import { resourceLink } from "./name.js";

/** @import { Dependency, Resource } from "../api.js" */

const DEPENDENCIES_SHOWN = 4;
const CELL = { role: "cell" };

/** @param {Resource} resource */
export function row(resource) {
  const { id, state, reason, observed, source, since } = resource;
  const place = source ? position(source) : "";
  const made = element(
    "div.row",
    { role: "row", "data-id": id, "data-state": state, "data-reason": reason },
    element("span.state", CELL, icon(state), state),
    element(
      "span.resource",
      CELL,
      resourceLink(id),
      observed && element("span.tag", { title: "Another tool applies it" }, "observed"),
    ),
    status(resource),
    element("span.source", { ...CELL, title: place }, element("bdi", {}, place)),
    element("span.age", CELL, age(since)),
  );
  made.onclick = ({ target }) => {
    // Neither following a link nor selecting text is a click on the row.
    if (target instanceof Element && !target.closest("a") && !getSelection()?.toString()) navigate({ selected: id });
  };
  return made;
}

/** @param {Resource} resource */
function status({ reason, message, dependsOn, warnings = [] }) {
  const unmet = dependsOn.filter(({ met }) => !met);
  const unlisted = unmet.length - DEPENDENCIES_SHOWN;
  return element(
    "div.status",
    CELL,
    element("p.message", { title: reason }, message),
    ...unmet.slice(0, DEPENDENCIES_SHOWN).map(dependency),
    unlisted > 0 && element("p.dependency", {}, `and ${number(unlisted)} more`),
    ...warnings.map(warning),
  );
}

/** @param {string} text */
export function warning(text) {
  return element("p.warning", { "data-state": "warning" }, icon("warning"), text);
}

/** @param {Dependency} edge */
function dependency({ id, rule, because }) {
  return element(
    "p.dependency",
    {},
    resourceLink(id),
    element("span.tag", {}, rule),
    element("span.because", {}, because),
  );
}
