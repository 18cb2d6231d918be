// Turns many requests for the same work into one.

/**
 * A function that schedules `work`, unless it is scheduled already.
 * @param {(work: () => void) => unknown} schedule
 * @param {() => void} work
 */
export function coalesced(schedule, work) {
  let pending = false;
  return () => {
    if (pending) return;
    pending = true;
    schedule(() => {
      pending = false;
      work();
    });
  };
}
