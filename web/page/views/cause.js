// One root cause: what it is, how much it blocks, the evidence, and the way out.

import { element } from "../dom.js";
import { count, position } from "../format.js";
import { card, fact, fix, output } from "./card.js";
import { resourceName } from "./name.js";

/** @import { PodFault } from "../api.js" */
/** @import { Cause } from "../summary.js" */

/** @param {Cause} cause */
export function causeCard(cause) {
  const stalled = cause.stalled && cause.state !== "failed";
  return card(
    stalled ? "warning" : cause.state,
    [
      resourceName(cause.id),
      element("span.tag.toned", {}, cause.reason),
      stalled && element("span.tag.toned", { title: "No progress for 30 seconds" }, "stalled"),
      cause.blocks > 0 && element("span.blocks", {}, `blocks ${count(cause.blocks, "resource")}`),
      cause.source && element("span.place", {}, position(cause.source)),
    ],
    element("p.message", {}, cause.message),
    ...(cause.pod ? evidence(cause.pod) : []),
    cause.fix && fix(cause.fix),
  );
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
