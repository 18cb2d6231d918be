// The critical path: the chain of resources that decided how long the run took, and where its time went.

/** @import { Span, Timeline, TimelineRow } from "./api.js" */

/** @typedef {{ id: string, activity: string, time: number }} Cost */

/** @type {Record<string, string>} */
const ACTIVITIES = {
  progressing: "becoming ready",
  failed: "failing",
  dependency: "waiting",
  queue: "in devapply's queue",
  pause: "held by the pause",
};

/**
 * What a resource spent this time on.
 * @param {Pick<Span, "state" | "heldBy">} span
 */
export function activity({ state, heldBy }) {
  return ACTIVITIES[heldBy ?? state] ?? state;
}

/**
 * Whether it was spent on another resource.
 * @param {Span} span
 */
export function isWait({ state, heldBy = state }) {
  return heldBy === "waiting" || heldBy === "dependency";
}

/**
 * First link first.
 * @param {Timeline} timeline
 */
export function criticalPath({ rows }) {
  const links = new Map(rows.filter((row) => row.critical).map((row) => [row.id, row]));
  const awaited = new Set([...links.values()].map((row) => row.after));
  const path = [];
  let link = [...links.values()].find((row) => !awaited.has(row.id));
  for (; link && links.delete(link.id); link = links.get(link.after ?? "")) path.push(link);
  // Some are left over if the chain loops.
  return [...links.values(), ...path.reverse()];
}

/**
 * The resource and activity that took most of the path's time. Time spent waiting for the link before is that link's.
 * @param {TimelineRow[]} path
 * @param {number} now
 * @returns {Cost | undefined}
 */
export function greatestCost(path, now) {
  /** @type {Cost | undefined} */
  let greatest;
  let until = now;
  for (const [index, { id, spans }] of [...path.entries()].reverse()) {
    const blocker = path[index - 1]?.spans.at(-1);
    const wait = spans.findLast(isWait);
    const since = blocker && wait ? Math.min(blocker.to ?? now, wait.to ?? now) : 0;
    for (const [name, own] of Map.groupBy(spans, activity)) {
      const times = own.map(({ from, to }) => Math.max(0, Math.min(to ?? now, until) - Math.max(from, since)));
      const time = times.reduce((sum, each) => sum + each, 0);
      if (time > (greatest?.time ?? 0)) greatest = { id, activity: name, time };
    }
    until = Math.min(until, since);
  }
  return greatest;
}
