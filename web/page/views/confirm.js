// The second step of a prune, which says all that will be deleted, as the cluster has it now.

import { explain, post } from "../client.js";
import { element, find, setText } from "../dom.js";
import { count } from "../format.js";
import { resourceName } from "./name.js";

/** @import { Deletion, Receipt } from "../api.js" */
/** @import { Target } from "./actions.js" */

/** @typedef {{ ids: string[], claims: string[] }} Request */

const dialog = find("#confirm", HTMLDialogElement);
const [title, note, list] = [find("#confirm h2"), find("#confirm > .aside"), find("#confirm > ul")];
const [claimBoxes, go] = [find("#confirm .claims"), find("#confirm .danger", HTMLButtonElement)];

/** @type {Target[] | undefined} What the dialog is open for. */
let asking;

/**
 * @param {Target[]} orphans
 * @returns {Promise<Request | undefined>} What the user has agreed to.
 */
export async function confirmDeletion(orphans) {
  asking = orphans;
  setText(title, "Looking for all that would be deleted…");
  for (const part of [note, list, claimBoxes]) part.replaceChildren();
  [go.disabled, dialog.returnValue] = [true, ""];
  dialog.showModal();
  const closed = new Promise((resolve) => (dialog.onclose = resolve));

  /** @type {Request | undefined} */
  let request;
  try {
    const forecast = await post("prune", { ids: orphans.map(({ id }) => id), dryRun: true });
    if (asking === orphans) request = show(forecast, orphans);
  } catch (failure) {
    if (asking === orphans) setText(title, `Nothing can be deleted: ${explain(failure)}`);
  }
  await closed;
  return asking === orphans && dialog.returnValue === "delete" ? request : undefined;
}

/** The next devapply on this port may have another cluster, so a question does not outlive its connection. */
export function withdrawConfirmation() {
  dialog.close();
}

/**
 * @param {Receipt} forecast
 * @param {Target[]} orphans
 * @returns {Request}
 */
function show({ deletions = [], unread = [] }, orphans) {
  const possible = deletions.filter(({ refusal }) => !refusal);
  const going = [...new Set(possible.flatMap(({ id, takes }) => [id, ...takes]))];
  const claims = going.filter((id) => id.startsWith("PersistentVolumeClaim/"));
  const question = `Delete ${count(going.length, "object")} from ${find("#context").textContent}?`;
  setText(title, going.length > 0 ? question : "Nothing can be deleted");
  const doubt = unread.length > 0 ? ` More may go, since these kinds could not be listed: ${unread.join(", ")}.` : "";
  setText(note, going.length > 0 ? `This cannot be undone.${doubt}` : "");

  const messages = new Map(orphans.map(({ id, message }) => [id, message]));
  list.replaceChildren(...deletions.map((deletion) => item(deletion, messages.get(deletion.id))));
  claimBoxes.replaceChildren(...claims.map(claimBox));
  const allow = () => (go.disabled = going.length === 0 || claimBoxes.querySelector("input:not(:checked)") !== null);
  claimBoxes.onchange = allow;
  allow();
  return { ids: possible.map(({ id }) => id), claims };
}

/**
 * @param {Deletion} deletion
 * @param {string | undefined} message
 */
function item({ id, takes, refusal }, message) {
  if (refusal) return element("li", {}, resourceName(id), element("p.aside", {}, `It stays: ${refusal}`));
  const others = element("ul.takes");
  for (const other of takes) others.append(element("li", {}, resourceName(other)));
  const aside = takes.length > 0 ? `With it ${takes.length === 1 ? "goes" : "go"}:` : message;
  return element("li", {}, resourceName(id), element("p.aside", {}, aside), others);
}

/** @param {string} id */
function claimBox(id) {
  const text = element("span", {}, "Delete the data of ", resourceName(id));
  return element("label", {}, element("input", { type: "checkbox" }), text);
}
