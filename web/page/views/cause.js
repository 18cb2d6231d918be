// One root cause: what it is, how much it blocks, the evidence, and the way out.

import { element } from "../dom.js";
import { count, position } from "../format.js";
import { actionButtons } from "./actions.js";
import { card, fact, fix, output } from "./card.js";
import { excerpt } from "./diagnostic.js";
import { resourceLink } from "./name.js";

/** @import { PodFault, RootCause } from "../api.js" */
/** @import { Cause } from "../causes.js" */

/** @param {Cause} cause */
export function causeCard(cause) {
  const stalled = cause.stalled && cause.state !== "failed";
  const place = cause.diagnostic ?? cause.source;
  return card(
    stalled ? "warning" : cause.state,
    [
      resourceLink(cause.id),
      element("span.tag.toned", {}, cause.reason),
      stalled && element("span.tag.toned", { title: "No progress for 30 seconds" }, "stalled"),
      cause.blocks > 0 && element("span.blocks", {}, `blocks ${count(cause.blocks, "resource")}`),
      place && element("span.place", {}, position(place)),
      actionButtons(cause),
    ],
    element("p.message", {}, cause.message),
    place && excerpt(place),
    ...advice(cause),
  );
}

/**
 * The evidence, and the way out.
 * @param {RootCause} cause
 */
export function advice({ pod, state, stalled, fix: wayOut }) {
  // A wait that is on its way needs no fixing.
  return [...(pod ? evidence(pod) : []), (stalled || state === "failed") && wayOut && fix(wayOut)];
}

/** @param {PodFault} pod */
function evidence({ name, container, reason, message, restarts, event, logs }) {
  const details = [name, container && `container ${container}`, reason, restarts > 0 && count(restarts, "restart")];
  return [
    fact("Pod", details.filter(Boolean).join(" · "), message && element("p.aside", {}, message)),
    event && fact("Event", event),
    output("Log", logs),
  ];
}
