// Shows the view whose tab is chosen.

import { coalesced } from "../coalesce.js";
import { find } from "../dom.js";
import { createGraph } from "../graph.js";
import { TABS, navigate, route } from "../route.js";
import { createTimeline } from "../timeline.js";

/** @import { Summary } from "../summary.js" */
/** @import { Drawing, Host, View } from "../view.js" */

/** @type {Record<string, (host: Host) => Drawing>} */
const CREATORS = { graph: createGraph, timeline: createTimeline };

/** @type {Host} */
const host = { select: (selected) => navigate({ selected }) };

/**
 * Each is made when it is first shown, and then kept, along with its zoom and its place.
 * @type {Map<string, Drawing>}
 */
const drawings = new Map();

/** @type {(() => void) | undefined} */
let update;
const updateSoon = coalesced(requestAnimationFrame, () => update?.());

/**
 * @param {Summary} summary
 * @param {View} view
 */
export function showStage({ resources }, view) {
  // With nothing to draw, the placeholder says why.
  const shown = route.view === "list" || resources.length > 0 ? route.view : undefined;
  for (const tab of TABS) find(`#${tab}-view`).hidden = tab !== shown;
  update = shown && (() => drawing(shown)?.update(view));
  updateSoon();
}

/** @param {string} tab */
function drawing(tab) {
  const made = drawings.get(tab) ?? CREATORS[tab]?.(host);
  if (made && !drawings.has(tab)) {
    drawings.set(tab, made);
    find(`#${tab}-view`).append(made.element);
  }
  return made;
}
