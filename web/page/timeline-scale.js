// The time axis: round steps, and durations fine enough to compare.

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];

const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((times) => [times * SECOND, times * MINUTE]),
  ...[1, 2, 6, 12].map((times) => times * HOUR),
].sort((a, b) => a - b);

/**
 * The distance between ticks.
 * @param {number} length
 * @param {number} most How many there is room for.
 */
export function tickStep(length, most) {
  return STEPS.find((step) => step * most >= length) ?? Math.ceil(length / most / (24 * HOUR)) * 24 * HOUR;
}

/**
 * `40ms`, `2.5s`, `1m 5s`, `2h 10m`.
 * @param {number} time In milliseconds.
 */
export function elapsed(time) {
  if (time < SECOND) return `${Math.floor(time)}ms`;
  if (time < MINUTE) return `${Math.floor(time / 100) / 10}s`;
  const [large, small, major, minor] = time < HOUR ? [MINUTE, SECOND, "m", "s"] : [HOUR, MINUTE, "h", "m"];
  const rest = Math.floor((time % large) / small);
  return `${Math.floor(time / large)}${major}${rest > 0 ? ` ${rest}${minor}` : ""}`;
}
