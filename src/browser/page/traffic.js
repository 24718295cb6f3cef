// How many requests the tab has open. The host tells, for as long as anything here depends on it.

export const traffic = { open: 0, changedAt: 0 };

/** @param {number} open */
export function noteTraffic(open) {
  if (open !== traffic.open) Object.assign(traffic, { open, changedAt: performance.now() });
}

/** Returns a test for requests beyond those that are open now, which may be long polls that never end. */
export function newTraffic() {
  let floor = traffic.open;
  return () => traffic.open > (floor = Math.min(floor, traffic.open));
}
