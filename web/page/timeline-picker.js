// The menu that chooses among the runs that are kept.

import { element, reconcile } from "./dom.js";
import { navigate, route } from "./route.js";
import { elapsed } from "./timeline-scale.js";
import { timeOfDay } from "./views/age.js";

/** @import { Period } from "./api.js" */

export class Picker {
  element = /** @type {HTMLSelectElement} */ (element("select.timeline-runs", { "aria-label": "Run" }));

  constructor() {
    this.element.onchange = () => navigate({ run: this.element.value || null });
  }

  /** @param {Period[]} runs Oldest first. */
  show(runs) {
    const known = runs.toReversed().map((run) => [String(run.number), label(run)]);
    const gone = route.run === null || known.some(([value]) => value === route.run) ? [] : [[route.run, "An old run"]];
    reconcile(this.element, [["", "The latest run"], ...known, ...gone], ([value = "", text]) =>
      element("option", { value }, text),
    );
    if (this.element.value !== (route.run ?? "")) this.element.value = route.run ?? "";
  }
}

/** @param {Period} run */
function label({ number, start, end }) {
  return `${number === 0 ? "Start-up" : timeOfDay(start)}, ${end === null ? "under way" : elapsed(end - start)}`;
}
