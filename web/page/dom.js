// Builds and updates elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child What is false or absent is left out. */

/**
 * @param {string} shape A tag with its classes: `span.kind`.
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(shape, attributes = {}, ...children) {
  const [tag = "div", ...classes] = shape.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @param {string} style A class, or none.
 * @param {Record<string, string>} attributes
 * @param {() => unknown} press
 * @param {Child[]} children
 */
export function button(style, attributes, press, ...children) {
  const made = element(style ? `button.${style}` : "button", { type: "button", ...attributes }, ...children);
  made.onclick = press;
  return made;
}

/**
 * An element that `index.html` is known to have.
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [type]
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (found);
}

/**
 * If `redraw` replaces the focused element, the focus moves to the one with the same `data-focus` in the same region.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const focused = document.activeElement;
  const key = focused?.getAttribute("data-focus");
  const region = focused?.closest("[id]");
  redraw();
  if (!key || focused?.isConnected) return;
  const heir = region?.querySelector(`[data-focus="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * Leaves text that is already right alone, and with it the user's selection.
 * @param {Element} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @type {WeakMap<Element, unknown>} */
const drawnFrom = new WeakMap();

/**
 * Gives `parent` one child per item. A child is kept for as long as its item has the same fingerprint.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T) => Element} draw
 * @param {(item: T) => unknown} fingerprint
 */
export function reconcile(parent, items, draw, fingerprint = JSON.stringify) {
  const spare = new Map([...parent.children].map((child) => [drawnFrom.get(child), child]));
  const wanted = new Set(
    items.map((item) => {
      const print = fingerprint(item);
      const child = spare.get(print) ?? draw(item);
      spare.delete(print);
      drawnFrom.set(child, print);
      return child;
    }),
  );
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
