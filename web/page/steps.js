// The keys that move through a list.

/**
 * The index that a key leads to, which may lie outside the list. There is none for any other key.
 * @param {string} key
 * @param {number} at
 * @param {number} length
 */
export function stepTarget(key, at, length) {
  /** @type {Record<string, number>} */
  const targets = { ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, Home: 0, End: length - 1 };
  return targets[key];
}
