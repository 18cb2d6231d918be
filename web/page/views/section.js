// A titled list of cards, which shows a few and offers the rest.

import { find, reconcile, setText } from "../dom.js";
import { number } from "../format.js";

/** Few enough that the resources stay in reach. */
const SHOWN_AT_FIRST = 4;
const SHOWN_PER_CLICK = 50;

/**
 * @template T
 * @param {string} selector
 * @param {(item: T) => Element} card
 */
export function section(selector, card) {
  const more = find(`${selector} .more`);
  more.dataset.repeats = "";
  let limit = SHOWN_AT_FIRST;

  /** @param {T[]} items */
  return function show(items) {
    if (items.length === 0) limit = SHOWN_AT_FIRST;
    find(selector).hidden = items.length === 0;
    setText(find(`${selector} .total`), number(items.length));
    reconcile(find(`${selector} .cards`), items.slice(0, limit), card);

    more.hidden = items.length <= limit;
    setText(more, `Show ${Math.min(items.length - limit, SHOWN_PER_CLICK)} more`);
    more.onclick = () => {
      limit += SHOWN_PER_CLICK;
      show(items);
    };
  };
}
