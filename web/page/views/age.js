// Time in a state, which moves on without any event.

import { element, setText } from "../dom.js";
import { duration } from "../format.js";

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME_OF_DAY = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** @param {number} since Milliseconds since the Unix epoch. */
export function age(since) {
  const moment = new Date(since);
  const attributes = { datetime: moment.toISOString(), title: `Since ${CLOCK.format(moment)}` };
  return element("time", attributes, duration(Date.now() - since));
}

/**
 * The time of day, for what happens in quick succession.
 * @param {number} at Milliseconds since the Unix epoch.
 */
export function clock(at) {
  return element("span.clock", { title: CLOCK.format(at) }, TIME_OF_DAY.format(at));
}

export function refreshAges() {
  for (const time of document.querySelectorAll("time")) setText(time, duration(Date.now() - Date.parse(time.dateTime)));
}
