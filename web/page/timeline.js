// The latest run on one time axis, with its critical path first.

import { fetchTimeline } from "./client.js";
import { element, reconcile, setText } from "./dom.js";
import { count } from "./format.js";
import { refresher } from "./refresh.js";
import { criticalPath, greatestCost } from "./timeline-path.js";
import { Rows, activity } from "./timeline-rows.js";
import { elapsed, tickStep } from "./timeline-scale.js";
import { resourceLink } from "./views/name.js";

/** @import { Timeline, TimelineRow } from "./api.js" */
/** @import { Drawing, Host, View } from "./view.js" */

const TICK_MS = 100;
/** The room that a label on the axis needs, in pixels. */
const LABEL_WIDTH = 70;

/**
 * @param {Host} host
 * @returns {Drawing}
 */
export function createTimeline(host) {
  /** @type {View | undefined} */
  let view;
  /** @type {(Timeline & { path: TimelineRow[], prelude: string, received: number }) | undefined} */
  let run;

  const rows = new Rows(host);
  const [lead, slowest, tail] = [element("span"), element("span"), element("span")];
  const axis = element("span.track");
  const note = element("p.timeline-note", { role: "status" }, "Loading the timeline…");
  const head = element(
    "div.timeline-head",
    { hidden: "" },
    element("p.timeline-summary", {}, lead, slowest, tail),
    element("div.timeline-axis", { "aria-hidden": "true" }, legend(), axis),
  );
  const root = element("div.timeline", {}, head, note, rows.element);

  const refresh = refresher(
    async () => {
      const timeline = await fetchTimeline();
      run = { ...timeline, path: criticalPath(timeline), prelude: prelude(timeline), received: performance.now() };
      show();
    },
    (why) => setText(note, `The timeline is out of date: ${why}`),
  );

  function show() {
    if (!run || !view) return;
    const { store, matches, selected } = view;
    const shown = [...run.path, ...run.rows.filter((row) => !row.critical)].flatMap((row) => {
      const resource = store.resources.get(row.id) ?? store.external.get(row.id);
      return !resource || matches(resource) ? { ...row, state: resource?.state ?? "gone" } : [];
    });
    const empty = run.rows.length === 0;
    head.hidden = empty;
    if (empty) setText(note, "Nothing has had to be applied yet. Save a manifest, and its run appears here.");
    else setText(note, shown.length === 0 ? "No resource in the latest run matches the filter." : "");
    rows.show(shown, run.start, selected);
    tick();
  }

  /** Moves all that depends on the time. */
  function tick() {
    if (!run) return;
    // By the server's clock, which this machine's may not agree with.
    const now = run.end ?? run.now + (view?.store.link === "live" ? performance.now() - run.received : 0);
    const length = Math.max(1, now - run.start);
    const step = tickStep(length, Math.max(2, Math.floor(axis.clientWidth / LABEL_WIDTH)));
    // While the run goes on, the axis grows a step at a time, so that bars hold still in between.
    const extent = run.end === null ? Math.ceil(length / step) * step : length;
    for (const [name, value] of Object.entries({ now: length, extent, step })) {
      root.style.setProperty(`--${name}`, String(value));
    }
    const ticks = Array.from({ length: Math.floor(extent / step) + 1 }, (_, index) => index * step);
    reconcile(axis, ticks, drawTick);
    rows.tick(now);

    const cost = greatestCost(run.path, now);
    const time = elapsed(length);
    const total = run.end === null ? `This run has taken ${time} so far` : `The latest run took ${time}`;
    const path = `Its critical path has ${count(run.path.length, "resource")}`;
    setText(lead, `${total}${run.prelude}. ${cost ? `${path}, and the slowest step is ` : ""}`);
    reconcile(slowest, cost ? [cost.id] : [], resourceLink);
    setText(tail, cost ? ` ${activity(cost.state)}: ${elapsed(cost.time)}.` : "");
  }

  setInterval(() => run?.end === null && view?.store.link === "live" && root.checkVisibility() && tick(), TICK_MS);
  new ResizeObserver(tick).observe(root);

  return {
    element: root,
    update(next) {
      view = next;
      if (view.store.link === "live") refresh();
      show();
    },
  };
}

/**
 * Accounts for a noticeable blank before the first bar: a resource has no row until its source has been read.
 * @param {Timeline} timeline
 */
function prelude({ start, end, now, rows }) {
  const blank = rows.reduce((first, { spans }) => Math.min(first, spans[0]?.from ?? first), end ?? now) - start;
  return blank > ((end ?? now) - start) / 10 ? `, ${elapsed(blank)} of it to read the sources` : "";
}

/** @param {number} time */
function drawTick(time) {
  const label = element("span.tick", {}, time === 0 ? "0" : elapsed(time));
  label.style.setProperty("--from", String(time));
  return label;
}

function legend() {
  const keys = ["waiting", "applying", "progressing", "failed"].map((state) =>
    element("span", {}, element("span.timeline-bar", { "data-state": state }), activity(state)),
  );
  return element("span.legend", {}, ...keys, element("span.critical", {}, "critical path"));
}
