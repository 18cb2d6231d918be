// The dependency graph. The server lays it out when its shape changes; the store colours it in between.

import { fetchGraph } from "./client.js";
import { button, element, setText } from "./dom.js";
import { count, number } from "./format.js";
import { Camera } from "./graph-camera.js";
import { Members } from "./graph-members.js";
import { Scene } from "./graph-scene.js";
import { Shape } from "./graph-shape.js";
import { refresher } from "./refresh.js";

/** @import { GraphNode, Picture } from "./api.js" */
/** @import { Store } from "./store.js" */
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
  /** @type {{ asked?: string, shown?: string }} */
  const query = {};

  const shape = new Shape();
  const members = new Members(host);
  const caption = element("p.graph-caption", { "aria-live": "polite" });
  const scene = new Scene(caption, open);
  const camera = new Camera(scene.element);
  const status = element("p.graph-status", { role: "status" }, "Laying out the graph…");
  const narrow = toggle("Only its chain", "f", true);
  const byKind = toggle("By kind", "g", false);

  const refresh = refresher(load, (why) => {
    setText(status, `The graph is out of date: ${why}`);
    shape.forget();
  });

  async function load() {
    const { asked = "" } = query;
    const picture = await fetchGraph(asked);
    if (asked !== query.asked || !view) return;
    scene.draw(picture, view.selected);
    scene.paint(view);
    camera.frame(scene.bounds, asked !== query.shown);
    if (view.selected && asked !== query.shown) camera.reveal(scene.boxOf(view.selected));
    query.shown = asked;
    setText(status, describe(picture, view.store, new URLSearchParams(asked).has("focus")));
  }

  /** @param {View} next */
  function update(next) {
    view = next;
    const wanted = new URLSearchParams();
    if (view.selected && narrow.ariaPressed === "true") wanted.set("focus", view.selected);
    if (byKind.ariaPressed === "true") wanted.set("grouping", "kind");
    if (shape.changed(view.store) || String(wanted) !== query.asked) {
      query.asked = String(wanted);
      refresh();
    }
    narrow.hidden = !view.selected;
    scene.paint(view);
    members.paint(view);
  }

  /**
   * @param {string} label
   * @param {string} key
   * @param {boolean} pressed
   */
  function toggle(label, key, pressed) {
    const flip = () => {
      made.ariaPressed = String(made.ariaPressed !== "true");
      if (view) update(view);
    };
    const attributes = { "aria-pressed": String(pressed), "aria-keyshortcuts": key, title: `${label} (${key})` };
    const made = button("", attributes, flip, label);
    return made;
  }

  /** @param {GraphNode} node */
  function open({ members: ids }) {
    if (ids.length === 1) host.select(ids[0] === view?.selected ? null : (ids[0] ?? null));
    else if (view) members.open(ids, view);
  }

  const bar = element("div.graph-bar", {}, status, narrow, byKind, ...camera.controls);
  return { element: element("div.graph", {}, bar, camera.element, members.element, caption), update };
}

/**
 * @param {Picture} picture
 * @param {Store} store
 * @param {boolean} focused
 */
function describe({ nodes, grouping }, store, focused) {
  const ids = nodes.flatMap((node) => node.members);
  if (ids.length === 0) return focused ? "The selected resource is not in the graph." : "No resources yet.";
  const outside = ids.filter((id) => store.external.has(id)).length;
  const rest = outside > 0 ? ` and ${number(outside)} in no manifest` : "";
  return `${focused ? "A chain of " : ""}${count(ids.length - outside, "resource")}${rest}${GROUPINGS[grouping] ?? ""}`;
}
