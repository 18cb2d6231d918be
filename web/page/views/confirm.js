// The second step of a prune, which says what will be deleted.

import { element, find, setText } from "../dom.js";
import { count } from "../format.js";
import { resourceName } from "./name.js";

/** @import { Target } from "./actions.js" */

const dialog = find("#confirm", HTMLDialogElement);

/**
 * @param {Target[]} orphans
 * @returns {Promise<boolean>}
 */
export function confirmDeletion(orphans) {
  setText(find("#confirm h2"), `Delete ${count(orphans.length, "object")} from ${find("#context").textContent}?`);
  find("#confirm ul").replaceChildren(...orphans.map(item));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "delete")));
}

/** The next devapply on this port may have another cluster, so a question does not outlive its connection. */
export function withdrawConfirmation() {
  dialog.close();
}

/** @param {Target} orphan */
function item({ id, message }) {
  return element("li", {}, resourceName(id), element("p.aside", {}, message));
}
