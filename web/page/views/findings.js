// The sections of cards: problems, waits and warnings above the resources, notes below them.

import { find, reconcile, setText } from "../dom.js";
import { number } from "../format.js";
import { causeCard } from "./cause.js";
import { diagnosticCard } from "./diagnostic.js";

/** @import { Finding, Summary } from "../summary.js" */

/** Few enough that the resources stay in reach. */
const SHOWN_AT_FIRST = 4;
const SHOWN_PER_CLICK = 50;

const showProblems = section("#problems");
const showWaits = section("#waits");
const showWarnings = section("#warnings");
const showNotes = section("#notes");

/** @param {Summary} summary */
export function showFindings({ problems, waits, warnings, notes }) {
  showProblems(problems);
  showWaits(waits);
  showWarnings(warnings);
  showNotes(notes);
}

/** @param {string} selector */
function section(selector) {
  const more = find(`${selector} button`);
  let limit = SHOWN_AT_FIRST;

  /** @param {Finding[]} findings */
  return function show(findings) {
    if (findings.length === 0) limit = SHOWN_AT_FIRST;
    find(selector).hidden = findings.length === 0;
    setText(find(`${selector} .total`), number(findings.length));
    reconcile(find(`${selector} .cards`), findings.slice(0, limit), card);

    more.hidden = findings.length <= limit;
    setText(more, `Show ${Math.min(findings.length - limit, SHOWN_PER_CLICK)} more`);
    more.onclick = () => {
      limit += SHOWN_PER_CLICK;
      show(findings);
    };
  };
}

/** @param {Finding} finding */
function card(finding) {
  return "severity" in finding ? diagnosticCard(finding) : causeCard(finding);
}
