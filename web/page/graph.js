// The dependency graph. The server lays it out when its shape changes; the store colours it in between.

import { fetchGraph } from "./client.js";
import { button, element, setText } from "./dom.js";
import { count } from "./format.js";
import { Camera } from "./graph-camera.js";
import { Members } from "./graph-members.js";
import { Scene } from "./graph-scene.js";
import { Shape } from "./graph-shape.js";
import { refresher } from "./refresh.js";

/** @import { GraphNode, Picture } from "./api.js" */
/** @import { Drawing, Host, View } from "./view.js" */

/** @type {Record<string, string>} */
const GROUPINGS = { kind: ", grouped by kind", stage: ", grouped by depth" };

/**
 * @param {Host} host
 * @returns {Drawing}
 */
export function createGraph(host) {
  /** @type {View | undefined} */
  let view;
  /** @type {string | null} The resource whose chain alone is wanted. */
  let focus = null;
  /** @type {string | null | undefined} The same, of the picture on show. */
  let shownFocus;

  const shape = new Shape();
  const members = new Members(host);
  const caption = element("p.graph-caption", { "aria-live": "polite" });
  const scene = new Scene(caption, open);
  const camera = new Camera(scene.element);
  const status = element("p.graph-status", { role: "status" }, "Laying out the graph…");
  const narrow = button("", { "aria-pressed": "true", "aria-keyshortcuts": "f" }, toggleNarrow, "Only its chain");
  narrow.title = "Leave out what is not connected to the selected resource (f)";

  const refresh = refresher(load, (why) => {
    setText(status, `The graph is out of date: ${why}`);
    shape.forget();
  });

  async function load() {
    const asked = focus;
    const picture = await fetchGraph(asked);
    if (asked !== focus || !view) return;
    scene.draw(picture);
    paint(view);
    camera.frame(scene.bounds, shownFocus !== asked);
    if (asked) camera.reveal(scene.boxOf(asked));
    shownFocus = asked;
    setText(status, describe(picture, asked));
  }

  /** @param {View} next */
  function update(next) {
    view = next;
    const wanted = narrow.ariaPressed === "true" ? view.selected : null;
    if (shape.changed(view.store) || wanted !== focus) {
      focus = wanted;
      refresh();
    }
    narrow.hidden = !view.selected;
    paint(view);
  }

  /** @param {View} current */
  function paint(current) {
    scene.paint(current);
    members.paint(current);
  }

  function toggleNarrow() {
    narrow.ariaPressed = String(narrow.ariaPressed !== "true");
    if (view) update(view);
  }

  /** @param {GraphNode} node */
  function open({ members: ids }) {
    if (ids.length === 1) host.select(ids[0] === view?.selected ? null : (ids[0] ?? null));
    else if (view) members.open(ids, view);
  }

  const bar = element("div.graph-bar", {}, status, narrow, ...camera.controls);
  return { element: element("div.graph", {}, bar, camera.element, members.element, caption), update };
}

/**
 * @param {Picture} picture
 * @param {string | null} focus
 */
function describe({ nodes, grouping }, focus) {
  const total = nodes.reduce((sum, node) => sum + node.members.length, 0);
  if (total === 0) return focus ? "The selected resource is not in the graph." : "No resources yet.";
  return `${count(total, "resource")}${focus ? " in this chain" : ""}${GROUPINGS[grouping] ?? ""}`;
}
