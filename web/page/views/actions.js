// The buttons that ask the server to do something, and the line that says how it went.

import { explain, post } from "../client.js";
import { button, element, find } from "../dom.js";
import { count } from "../format.js";
import { confirmDeletion } from "./confirm.js";
import { icon } from "./icon.js";

/** @import { Receipt, Resource } from "../api.js" */

/** @typedef {Pick<Resource, "id" | "message" | "actions">} Target */

const OUTCOME_MS = { note: 3000, error: 10_000 };

/** @type {Record<string, { label: string, hint: string, key: string, run(target: Target): unknown }>} */
const ACTIONS = {
  retry: {
    label: "Retry",
    hint: "Try it again now. A failed Job is deleted and runs again",
    key: "r",
    run: ({ id }) =>
      act("retry", { ids: [id] }, ({ retried }) => (retried?.length ? "Trying again" : "Nothing to retry")),
  },
  "apply-now": {
    label: "Apply now",
    hint: "Apply it without waiting for what devapply inferred",
    key: "a",
    run: ({ id }) => act("apply-now", { id }, () => "Applying without waiting"),
  },
  prune: { label: "Delete…", hint: "Delete it from the cluster", key: "x", run: (target) => prune([target]) },
};

/** @type {number | undefined} */
let outcomeTimer;

/**
 * A button for each action that the server offers and this page knows.
 * @param {Target} target
 * @param {{ keys?: boolean }} options Only one resource on the page can have the keys.
 */
export function actionButtons(target, { keys = false } = {}) {
  const buttons = (target.actions ?? []).map((name) => {
    const action = ACTIONS[name];
    if (!action) return null;
    const shortcut = keys && { "aria-keyshortcuts": action.key, title: `${action.hint} (${action.key})` };
    const attributes = { "data-action": name, "data-focus": `${name} ${target.id}`, title: action.hint, ...shortcut };
    return button("", attributes, () => action.run(target), action.label);
  });
  return buttons.some(Boolean) && element("span.actions", {}, ...buttons);
}

/**
 * Deletes what the user was shown, and no orphan that has appeared since.
 * @param {Target[]} orphans
 */
export async function prune(orphans) {
  if (!(await confirmDeletion(orphans))) return;
  const ids = orphans.map(({ id }) => id);
  await act("prune", { ids }, ({ confirmed = [] }) => `Confirmed the deletion of ${count(confirmed.length, "object")}`);
}

/** @param {boolean} paused */
export function setPaused(paused) {
  return paused ? act("pause", {}, () => "Paused") : act("resume", {}, () => "Resumed");
}

/**
 * @param {string} action
 * @param {object} body
 * @param {(receipt: Receipt) => string} describe
 */
async function act(action, body, describe) {
  try {
    report("note", describe(await post(action, body)));
  } catch (failure) {
    report("error", explain(failure));
  }
}

/**
 * @param {"note" | "error"} state
 * @param {string} text
 */
function report(state, text) {
  find("#outcome").replaceChildren(element("p", { "data-state": state }, icon(state), text));
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => find("#outcome").replaceChildren(), OUTCOME_MS[state]);
}
