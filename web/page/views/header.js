// The header: which set and cluster, the connection, counts by state, and progress.

import { element, find, reconcile, setText } from "../dom.js";
import { number } from "../format.js";
import { icon } from "./icon.js";

/** @import { Summary } from "../summary.js" */

/** @param {Summary} summary */
export function showHeader(summary) {
  const { overview, headline, counts, settled, resources } = summary;
  setText(find("#set"), overview.set);
  setText(find("#context"), overview.context);
  reconcile(find("#connection"), [connection(summary)], ({ state, text }) =>
    element("span", { "data-state": state }, text),
  );
  reconcile(find("#headline"), [headline], ({ state, text }) =>
    element("span", { "data-state": state }, icon(state), text),
  );
  reconcile(find("#counts"), counts, ([state, total]) =>
    element("li", { "data-state": state }, icon(state), element("b", {}, number(total)), ` ${state}`),
  );

  const progress = find("#progress");
  progress.setAttribute("aria-valuenow", String(settled));
  progress.setAttribute("aria-valuemax", String(resources.length));
  reconcile(progress, counts, segment);
}

/** @param {Summary} summary */
function connection({ link, overview }) {
  if (link === "connecting") return { state: "skipped", text: "Connecting" };
  if (link !== "live") return { state: "failed", text: "Reconnecting" };
  return overview.connected ? { state: "ready", text: "Live" } : { state: "warning", text: "No cluster" };
}

/** @param {[string, number]} count */
function segment([state, total]) {
  const part = element("span", { "data-state": state });
  part.style.flexGrow = String(total);
  return part;
}
