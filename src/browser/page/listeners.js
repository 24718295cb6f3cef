// Run in the page's own world with the debugger's helpers, since listeners cannot be seen from anywhere else.

/* global getEventListeners */

/**
 * Whether a script would hear of a click at a point or, with none, of scrolling.
 * @param {Point | null} point
 */
export function isListenedTo(point) {
  /** @type {EventTarget[]} */
  const targets = [];
  if (point) {
    for (let each = document.elementFromPoint(point.x, point.y); each; each = each.parentElement)
      targets.push(each);
  } else {
    for (const each of document.querySelectorAll(':has(> * > *)'))
      if (each.scrollHeight > each.clientHeight || each.scrollWidth > each.clientWidth) targets.push(each);
  }
  const types = point ? /^(click|(mouse|pointer)(down|up))$/ : /^(scroll|scrollend|wheel)$/;
  const hears = (/** @type {EventTarget} */ target) =>
    Object.keys(getEventListeners(target)).some((type) => types.test(type));
  // A component may listen inside its shadow root.
  return [...targets, document, window].some(
    (target) => hears(target) || (target instanceof Element && target.shadowRoot !== null),
  );
}
