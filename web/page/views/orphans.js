// What has left the files and is still in the cluster, with the offer to delete it or to keep it.

import { element, find, setText } from "../dom.js";
import { number } from "../format.js";
import { actionButtons, prune } from "./actions.js";
import { card } from "./card.js";
import { resourceLink } from "./name.js";
import { section } from "./section.js";

/** @import { Resource } from "../api.js" */
/** @import { Summary } from "../summary.js" */
/** @import { View } from "../view.js" */

const show = section("#orphans", orphanCard);

/**
 * @param {Summary} summary
 * @param {View} view
 */
export function showOrphans({ orphans }, { matches }) {
  const shown = orphans.filter(matches);
  show(shown);

  const deletable = shown.filter(({ actions }) => actions?.includes("prune"));
  const all = find("#prune-all");
  all.hidden = deletable.length < 2;
  all.onclick = () => prune(deletable);
  setText(all, `Delete these ${number(deletable.length)}…`);
}

/** @param {Resource} orphan */
function orphanCard(orphan) {
  return card(
    orphan.state,
    [resourceLink(orphan.id), element("span.tag.toned", {}, orphan.reason), actionButtons(orphan)],
    element("p.message", {}, orphan.message),
  );
}
