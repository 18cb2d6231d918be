// The panes that show YAML: the manifest, and the last applied change.

import { element } from "../dom.js";
import { age } from "../views/age.js";
import { part, remark } from "./part.js";

/** @import { Detail } from "../api.js" */

/** A CRD can run to tens of thousands of lines. Past this many, they are one block of plain text. */
const STYLED_LINES = 2000;

/** @type {Record<string, string>} */
const DIFF_LINES = { "+": "ins", "-": "del", "@": "span.hunk" };

/** @param {Detail} detail */
export function manifestParts({ manifest }) {
  return [manifest ? part(yaml, manifest) : part(remark, "No manifest holds this resource.")];
}

/** @param {Detail} detail */
export function changeParts({ lastChange }) {
  if (!lastChange) return [part(remark, "No change to it has been applied since devapply started.")];
  return [part(appliedAt, lastChange.at), part(diff, lastChange.diff)];
}

/** @param {number} at */
function appliedAt(at) {
  return element("p.aside", {}, "Applied ", age(at), " ago");
}

/** @param {string} text */
function yaml(text) {
  return code(text, (line) => {
    const [key = ""] = /^[ -]*[\w./-]+:(?= |$)/.exec(line) ?? [];
    return element("span", {}, key && element("span.key", {}, key), line.slice(key.length), "\n");
  });
}

/** @param {string} hunks */
export function diff(hunks) {
  return code(hunks, (line) => element(DIFF_LINES[line.charAt(0)] ?? "span", {}, line, "\n"));
}

/**
 * @param {string} text
 * @param {(line: string) => Element} draw
 */
function code(text, draw) {
  const lines = text.trimEnd().split("\n");
  const rest = lines.splice(STYLED_LINES).join("\n");
  return element("pre.code", {}, ...lines.map(draw), rest && element("span", {}, rest));
}
