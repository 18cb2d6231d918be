// The graph's boxes and arrows together: what is lit, what is explained, and where the arrow keys lead.

import { element } from "./dom.js";
import { drawEdge, vector } from "./graph-edge.js";
import { NodeView } from "./graph-node.js";

/** @import { Box, GraphEdge, GraphNode, Picture } from "./api.js" */
/** @import { View } from "./view.js" */

/** @typedef {GraphEdge & { element: SVGElement }} EdgeView */

const HINT = "An arrow leads to what waits, and is dashed while it does. Point at a box or an arrow for the reason.";

/** Up to this many edges, there is room for each to show its rule. */
const FEW_EDGES = 16;
const REASONS_SHOWN = 4;

/** @type {Record<string, [number, number]>} */
const HEADINGS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Scene {
  element = element("div.graph-scene", { role: "group", "aria-label": "Dependency graph. Arrow keys move about." });

  /** @type {NodeView[]} */
  #nodes = [];
  /** @type {EdgeView[]} */
  #edges = [];
  /** @type {Map<string, number>} Each resource's node. */
  #homes = new Map();
  /** @type {number | undefined} */
  #selected;
  /** @type {number | undefined} */
  #pointed;
  #caption;
  #open;

  /**
   * @param {HTMLElement} caption Where reasons are written.
   * @param {(node: GraphNode) => void} open
   */
  constructor(caption, open) {
    this.#caption = caption;
    this.#open = open;
  }

  /** @returns {Box} */
  get bounds() {
    const corners = this.#nodes.map(({ node }) => [node.x + node.width, node.y + node.height]);
    const points = [...corners, ...this.#edges.flatMap((edge) => edge.points)];
    const reach = (/** @type {number} */ axis) => Math.max(1, ...points.map((point) => point[axis] ?? 0));
    return { x: 0, y: 0, width: reach(0), height: reach(1) };
  }

  /** @param {string} id */
  boxOf(id) {
    return this.#nodes[this.#homes.get(id) ?? -1]?.node;
  }

  /**
   * @param {Picture} picture
   * @param {string | null} selected
   */
  draw({ nodes, edges }, selected) {
    const held = this.#nodes.find((view) => view.element === document.activeElement)?.node.members;
    // If a group had the focus, it passes to the member that was chosen from it.
    const focused = held?.find((id) => id === selected) ?? held?.[0];
    this.#homes = new Map(nodes.flatMap(({ members }, index) => members.map((id) => [id, index])));
    this.#nodes = nodes.map((node, index) => this.#drawNode(node, index));
    this.#edges = edges.map((edge) => ({ ...edge, element: drawEdge(edge) }));
    for (const edge of this.#edges) {
      edge.element.onpointerenter = () => this.#explain([edge]);
      edge.element.onpointerleave = () => this.#explain([]);
    }
    // An edge to a controller always shows its rule, so it goes on top.
    const stacked = this.#edges.toSorted((a, b) => Number(a.rule === "controller") - Number(b.rule === "controller"));
    const arrows = vector("svg", { "aria-hidden": "true" }, ...stacked.map((edge) => edge.element));
    this.element.replaceChildren(arrows, ...this.#nodes.map((view) => view.element));
    this.element.classList.toggle("sparse", edges.length <= FEW_EDGES);
    this.#point(undefined);

    const heir = this.#nodes[this.#homes.get(focused ?? selected ?? "") ?? -1];
    const entry = heir ?? this.#nodes.toSorted((a, b) => a.node.x - b.node.x || a.node.y - b.node.y)[0];
    if (entry) entry.element.tabIndex = 0;
    if (focused) entry?.element.focus({ preventScroll: true });
  }

  /** @param {View} view */
  paint(view) {
    const unmet = this.#nodes.map((node) => {
      const awaited = node.paint(view).flatMap((it) => (it.state === "waiting" ? it.dependsOn : []));
      return new Set(awaited.filter(({ met }) => !met).map(({ id }) => this.#homes.get(id)));
    });
    for (const edge of this.#edges) edge.element.classList.toggle("unmet", unmet[edge.to]?.has(edge.from));
    this.#selected = this.#homes.get(view.selected ?? "");
    this.#light();
  }

  /**
   * @param {GraphNode} node
   * @param {number} index
   */
  #drawNode(node, index) {
    const view = new NodeView(node);
    const box = view.element;
    box.onclick = () => this.#open(node);
    box.onkeydown = (event) => this.#step(node, event);
    // Not on entering, which also happens when a new layout puts a box under a resting pointer.
    box.onpointermove = () => this.#pointed !== index && this.#point(index);
    box.onpointerleave = box.onblur = () => this.#point(undefined);
    box.onfocus = () => {
      // The graph is one stop for the Tab key.
      for (const other of this.#nodes) other.element.tabIndex = other === view ? 0 : -1;
      if (box.matches(":focus-visible")) this.#point(index);
    };
    return view;
  }

  /** @param {number | undefined} index */
  #point(index) {
    this.#pointed = index;
    this.#explain(this.#edges.filter(({ to }) => to === index));
    this.#light();
  }

  /** Fades all but the chain through the node that is pointed at, or else selected. */
  #light() {
    const centre = this.#pointed ?? this.#selected;
    const [before, after] = [this.#reach(centre, "to", "from"), this.#reach(centre, "from", "to")];
    this.#nodes.forEach((node, index) => {
      node.element.classList.toggle("faded", centre !== undefined && !before.has(index) && !after.has(index));
    });
    for (const { from, to, element: arrow } of this.#edges) {
      arrow.classList.toggle("faded", centre !== undefined && !before.has(to) && !after.has(from));
      arrow.classList.toggle("near", from === centre || to === centre);
    }
  }

  /**
   * @param {number | undefined} start
   * @param {"from" | "to"} near
   * @param {"from" | "to"} far
   */
  #reach(start, near, far) {
    const reached = new Set([start]);
    // Iteration also visits what is added on the way.
    for (const node of reached) for (const edge of this.#edges) if (edge[near] === node) reached.add(edge[far]);
    return reached;
  }

  /** @param {EdgeView[]} edges */
  #explain(edges) {
    const lines = edges.slice(0, REASONS_SHOWN).map(({ from, to, rule, because }) => {
      const [waiter, awaited] = [to, from].map((index) => element("b", {}, this.#nodes[index]?.label));
      return element("span", {}, element("span.tag", {}, rule), " ", waiter, " waits for ", awaited, `: ${because}`);
    });
    if (edges.length > lines.length) lines.push(element("span", {}, `and ${edges.length - lines.length} more`));
    this.#caption.replaceChildren(...(lines.length > 0 ? lines : [HINT]));
  }

  /**
   * Moves the focus to the nearest box that lies in the key's direction, along an arrow if there is one.
   * @param {GraphNode} from
   * @param {KeyboardEvent} event
   */
  #step(from, event) {
    const heading = HEADINGS[event.key];
    if (!heading || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [across, down] = heading;
    const ahead = this.#nodes.filter(({ node }) => (node.x - from.x) * across + (node.y - from.y) * down > 0);
    const joined = this.#edges
      .map((edge) => [this.#nodes[edge.from], this.#nodes[edge.to]])
      .filter((ends) => ends.some((end) => end?.node === from))
      .flat();
    const preferred = ahead.filter((view) => (across ? joined.includes(view) : view.node.x === from.x));
    const distance = (/** @type {NodeView} */ { node }) => Math.hypot(node.x - from.x, node.y - from.y);
    const [nearest] = (preferred.length > 0 ? preferred : ahead).sort((a, b) => distance(a) - distance(b));
    nearest?.element.focus({ preventScroll: true });
  }
}
