// The pieces of a pane. Each is redrawn only when its own data changes, so text that is being read or selected stays.

import { button, element } from "../dom.js";
import { number } from "../format.js";

/** @typedef {{ fingerprint: string, draw(): Element }} Part */

const SHOWN_AT_FIRST = 8;
const SHOWN_PER_CLICK = 200;

/**
 * @template T
 * @param {(data: T) => Element} draw
 * @param {T} data
 * @returns {Part}
 */
export function part(draw, data) {
  return { fingerprint: draw.name + JSON.stringify(data), draw: () => draw(data) };
}

/**
 * A titled list that shows a few items and offers the rest. There is no part for an empty one.
 * @template T
 * @param {string} title
 * @param {T[]} items
 * @param {(item: T) => Element} draw
 * @returns {Part | undefined}
 */
export function listPart(title, items, draw) {
  if (items.length === 0) return undefined;
  return { fingerprint: title + JSON.stringify(items), draw: () => list(title, items, draw) };
}

/** @param {string} text */
export function remark(text) {
  return element("p.aside", {}, text);
}

/**
 * @template T
 * @param {string} title
 * @param {T[]} items
 * @param {(item: T) => Element} draw
 */
function list(title, items, draw) {
  const shown = element("ul");
  const more = button("more", { "data-repeats": "" }, () => extend(SHOWN_PER_CLICK));

  /** @param {number} by */
  function extend(by) {
    shown.append(...items.slice(shown.childElementCount, shown.childElementCount + by).map(draw));
    const left = items.length - shown.childElementCount;
    more.hidden = left === 0;
    more.textContent = `Show ${Math.min(left, SHOWN_PER_CLICK)} more`;
  }

  extend(SHOWN_AT_FIRST);
  const heading = element("h3", {}, title, element("span.total", {}, number(items.length)));
  return element("section", { "aria-label": title }, heading, shown, more);
}
