// The sections of cards: problems, waits and warnings above the resources, notes below them.

import { causeCard } from "./cause.js";
import { diagnosticCard } from "./diagnostic.js";
import { section } from "./section.js";

/** @import { Finding, Summary } from "../summary.js" */
/** @import { View } from "../view.js" */

const showProblems = section("#problems", card);
const showWaits = section("#waits", card);
const showWarnings = section("#warnings", card);
const showNotes = section("#notes", card);

/**
 * A search hides the causes that it does not match. What is no resource, such as an error in a file, always stays.
 * @param {Summary} summary
 * @param {View} view
 */
export function showFindings({ problems, waits, warnings, notes }, { store, matches }) {
  /** @param {Finding} finding */
  const wanted = (finding) => {
    const resource = "id" in finding && store.resources.get(finding.id);
    return !resource || matches(resource);
  };
  showProblems(problems.filter(wanted));
  showWaits(waits.filter(wanted));
  showWarnings(warnings);
  showNotes(notes);
}

/** @param {Finding} finding */
function card(finding) {
  return "severity" in finding ? diagnosticCard(finding) : causeCard(finding);
}
