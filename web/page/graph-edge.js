// One arrow of the graph, from what is waited for to what waits.

/** @import { GraphEdge } from "./api.js" */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function vector(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {GraphEdge} edge */
export function drawEdge({ points, rule }) {
  const [lastX, lastY] = points.at(-2) ?? [0, 0];
  const [x, y] = points.at(-1) ?? [0, 0];
  const back = Math.sign(lastX - x) * 5;
  const line = curve(points);
  return vector(
    "g",
    { class: "graph-edge", "data-rule": rule },
    vector("path", { class: "reach", d: line }),
    vector("path", { class: "line", d: line }),
    vector("path", { class: "tip", d: `M${x} ${y}l${back} -3v6z` }),
    vector("text", { x: (lastX + x) / 2, y: (lastY + y) / 2 }, rule),
  );
}

/**
 * Level at every point, so that it meets boxes squarely and passes between them.
 * @param {[number, number][]} points
 */
function curve(points) {
  const legs = points.map(([x, y], index) => {
    const last = points[index - 1];
    if (!last) return `M${x} ${y}`;
    const middle = (last[0] + x) / 2;
    return `C${middle} ${last[1]} ${middle} ${y} ${x} ${y}`;
  });
  return legs.join("");
}
