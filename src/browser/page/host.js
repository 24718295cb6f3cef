// This document's name, its line to the host, and ways to let the page take a turn.

/** Names this document in element ids and messages. */
export const DOCUMENT_ID = Math.random().toString(36).slice(2, 10);

export const IS_TOP = window === window.top;

// A sandbox that forbids scripts stops this world's timers too, but not its events.
if (matchMedia('(scripting: none)').matches) {
  const running = new Set();
  let timers = 0;
  Object.assign(globalThis, {
    setTimeout(/** @type {() => void} */ callback, ms = 0) {
      const id = ++timers;
      running.add(id);
      AbortSignal.timeout(Math.max(0, Math.ceil(ms))).addEventListener(
        'abort',
        () => running.delete(id) && callback(),
      );
      return id;
    },
    clearTimeout: (/** @type {number} */ id) => running.delete(id),
  });
}

/**
 * @param {string} says
 * @param {object} [fields]
 */
export function tell(says, fields) {
  rutterSend(JSON.stringify({ says, ...fields }));
}

/**
 * Resolves after the timers that the page has already set for the same delay.
 * @returns {Promise<void>}
 */
export function pause(ms = 0) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Calls back in the next frame. Hidden tabs and off-screen frames draw none, so a timer stands in.
 * @param {() => void} callback
 */
export function onNextFrame(callback) {
  const run = () => {
    cancelAnimationFrame(frame);
    clearTimeout(timer);
    callback();
  };
  const frame = requestAnimationFrame(run);
  const timer = setTimeout(run, 100);
}

/** @returns {Promise<void>} */
export function nextFrame() {
  return new Promise((resolve) => onNextFrame(resolve));
}
