// The resource list: what passes the filter, in its groups, with the selected row marked and in view.

import { button, element, find, setText } from "../dom.js";
import { number } from "../format.js";
import { grouped } from "../listing.js";
import { navigate, route } from "../route.js";
import { Blocks } from "./blocks.js";
import { icon } from "./icon.js";
import { row } from "./row.js";

/** @import { Heading, Line } from "../listing.js" */
/** @import { Summary } from "../summary.js" */
/** @import { View } from "../view.js" */

/** @type {Blocks<Line>} */
const blocks = new Blocks(
  find("#resources .table"),
  (line) => ("id" in line ? row(line) : heading(line)),
  (line) => ("id" in line ? line : JSON.stringify(line)),
);

/** @type {Set<string>} */
const folded = new Set();

/** @type {Line[]} */
let lines = [];

/**
 * The selection that was last scrolled to. The list follows a new one once, and then leaves the scrolling to the user.
 * @type {string | null}
 */
let revealed = null;

find("#no-match button").onclick = () => navigate({ search: "", states: [] });

/**
 * @param {Summary} summary
 * @param {View} view
 */
export function showResources({ resources }, { selected, matches }) {
  const shown = resources.filter(matches);
  const part = shown.length < resources.length ? `${number(shown.length)} of ` : "";
  find("#resources").hidden = resources.length === 0;
  find("#no-match").hidden = shown.length > 0;
  setText(find("#resources .total"), part + number(resources.length));

  lines = grouped(shown, route.group, folded);
  const current = blocks.show(
    lines,
    lines.findIndex((line) => "id" in line && line.id === selected),
  );
  document.querySelector(".row[aria-current]")?.removeAttribute("aria-current");
  current?.setAttribute("aria-current", "true");
  if (selected !== revealed && !document.activeElement?.closest(".card")) current?.scrollIntoView({ block: "nearest" });
  if (current || !selected) revealed = selected;
}

/**
 * Selects the next row or the previous one; with no selection, the first.
 * @param {number} step
 */
export function stepSelection(step) {
  const ids = lines.flatMap((line) => ("id" in line ? line.id : []));
  const from = ids.indexOf(route.selected ?? "");
  const selected = ids[from < 0 ? 0 : from + step];
  if (!selected) return;
  find("main").focus();
  navigate({ selected }, route.selected ? "replace" : "push");
}

/** @param {Heading} group */
function heading({ title, counts, folded: isFolded }) {
  const toggle = () => {
    if (!folded.delete(title)) folded.add(title);
    navigate({});
  };
  const tallies = counts.map(([state, total]) =>
    element("span.tally", { "data-state": state, title: state }, icon(state), number(total)),
  );
  const attributes = { "aria-expanded": String(!isFolded), "data-focus": `group ${title}` };
  const control = button("", attributes, toggle, icon("fold"), element("b", {}, title), ...tallies);
  return element("div.group", { role: "row" }, element("span", { role: "rowheader" }, control));
}
