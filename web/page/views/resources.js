// The resource list. Rows come in blocks, and a block far from the screen is only an empty box of its height.

import { element, find, reconcile, setText } from "../dom.js";
import { number } from "../format.js";
import { row } from "./row.js";

/** @import { Resource } from "../api.js" */
/** @import { Summary } from "../summary.js" */

const BLOCK_ROWS = 50;

/** A set of this size is drawn whole, so that the browser's own search finds every row. */
const DRAWN_WHOLE = 500;

/** Stands in for the height of a row that has never been drawn. */
const ROW_HEIGHT_PX = 33;

/** @type {Resource[]} */
let resources = [];

/** @type {HTMLElement[]} */
const blocks = [];

/** @type {WeakSet<Element>} */
const nearScreen = new WeakSet();

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) nearScreen.add(target);
      else nearScreen.delete(target);
    }
    drawBlocks();
  },
  { rootMargin: "100% 0px" },
);

/** @param {Summary} summary */
export function showResources(summary) {
  resources = summary.resources;
  find("#resources").hidden = resources.length === 0;
  setText(find("#resources .total"), number(resources.length));

  const needed = Math.ceil(resources.length / BLOCK_ROWS);
  for (const block of blocks.splice(needed)) {
    observer.unobserve(block);
    block.remove();
  }
  while (blocks.length < needed) {
    const block = element("div", { role: "rowgroup" });
    block.style.height = `${BLOCK_ROWS * ROW_HEIGHT_PX}px`;
    find("#resources .table").append(block);
    observer.observe(block);
    blocks.push(block);
  }
  drawBlocks();
}

function drawBlocks() {
  for (const [index, block] of blocks.entries()) {
    if (resources.length <= DRAWN_WHOLE || nearScreen.has(block)) {
      block.style.height = "";
      reconcile(block, resources.slice(index * BLOCK_ROWS, (index + 1) * BLOCK_ROWS), row, (resource) => resource);
    } else if (block.hasChildNodes()) {
      block.style.height = `${block.getBoundingClientRect().height}px`;
      block.replaceChildren();
    }
  }
}
