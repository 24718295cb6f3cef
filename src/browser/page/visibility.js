// Whether a person could see an element, now or by scrolling to it.

import { perLook, styleOf } from './memo.js';
import { childrenOf, lineageOf, parentOf } from './tree.js';

/** `faint` is an element that has its place in the layout but is transparent or empty. */
export const SIGHT = { hidden: 0, faint: 1, seen: 2 };

/** @param {Element} element */
export function isVisible(element) {
  return sightOf(element) === SIGHT.seen;
}

/** @type {(element: Element) => number} */
export const sightOf = perLook((element) => {
  if (element instanceof HTMLAreaElement) {
    const image = imageOf(element);
    return image ? sightOf(image) : SIGHT.hidden;
  }
  if (!element.checkVisibility({ visibilityProperty: true })) {
    return styleOf(element).display === 'contents' ? sightOfContent(element) : SIGHT.hidden;
  }
  const box = element.getBoundingClientRect();
  const { collapsed, window: clip, fixed } = framingOf(element);
  if (collapsed || isOffThePage(clip ?? box, fixed)) return SIGHT.hidden;
  // Floated or positioned children leave their parent without a size.
  if (!box.width || !box.height) return Math.max(SIGHT.faint, sightOfContent(element));
  return element.checkVisibility({ opacityProperty: true }) ? SIGHT.seen : SIGHT.faint;
});

/** @param {HTMLAreaElement} area */
export function imageOf(area) {
  return document.querySelector(`img[usemap="#${CSS.escape(area.closest('map')?.name ?? '')}"]`);
}

/** @param {Element} element */
function sightOfContent(element) {
  let best = SIGHT.hidden;
  for (const child of childrenOf(element)) {
    if (child instanceof Element) best = Math.max(best, sightOf(child));
    else if (child instanceof Text && child.data.trim() && isDrawn(child, element)) best = SIGHT.seen;
    if (best === SIGHT.seen) break;
  }
  return best;
}

/**
 * @param {Text} text
 * @param {Element} parent
 */
function isDrawn(text, parent) {
  const range = document.createRange();
  range.selectNode(text);
  const box = lineageOf(parent).find((each) => styleOf(each).display !== 'contents');
  const shown = box?.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  return shown && !framingOf(parent).collapsed && range.getBoundingClientRect().width > 0;
}

/**
 * What an element and its ancestors do to what is drawn inside it.
 * @typedef {object} Framing
 * @property {boolean} collapsed Clipped to nothing, as closed accordions and text for screen readers are.
 * @property {DOMRect | null} window The outermost box that clips or scrolls it.
 * @property {boolean} fixed Scrolling the page does not move it.
 */

/** @type {(element: Element) => Framing} */
const framingOf = perLook((element) => {
  const container = containerOf(element);
  const outer = container
    ? framingOf(container)
    : { collapsed: false, window: null, fixed: isFixed(element) };
  if (outer.collapsed) return outer;
  if (isClippedAway(element)) return { ...outer, collapsed: true };
  return outer.window || !clips(element) ? outer : { ...outer, window: element.getBoundingClientRect() };
});

/**
 * The nearest ancestor that can clip or scroll the element, which a positioned one may escape.
 * @param {Element} element
 */
export function containerOf(element) {
  if (isFixed(element)) return null;
  let parent = parentOf(element);
  if (styleOf(element).position !== 'absolute') return parent;
  if (element.matches(':modal,:popover-open')) return null;
  while (parent && styleOf(parent).position === 'static' && styleOf(parent).transform === 'none') {
    parent = parentOf(parent);
  }
  return parent;
}

/**
 * Inside a transformed ancestor, a `fixed` element has an offset parent and moves with it.
 * @param {Element} element
 */
function isFixed(element) {
  return styleOf(element).position === 'fixed' && !(element instanceof HTMLElement && element.offsetParent);
}

/**
 * Whether the element cuts off what overflows it. The root's overflow is the viewport's.
 * @param {Element} element
 */
export function clips(element) {
  const style = styleOf(element);
  if (style.overflow === 'visible' || element === document.documentElement) return false;
  if (element === document.body && styleOf(document.documentElement).overflow === 'visible') return false;
  return style.display !== 'inline' && style.display !== 'contents';
}

/** @param {Element} element */
export function isClippedAway(element) {
  const style = styleOf(element);
  if (style.position === 'absolute' && /^rect\(([01]px,? ?){4}\)$/.test(style.clip)) return true;
  if (!clips(element)) return false;
  const { width, height } = element.getBoundingClientRect();
  return (width <= 1 && style.overflowX !== 'visible') || (height <= 1 && style.overflowY !== 'visible');
}

/**
 * Whether no scrolling leads to the box: a closed drawer, or something parked at -9999px.
 * @param {DOMRect} box
 * @param {boolean} fixed
 */
function isOffThePage(box, fixed) {
  if (!box.width || !box.height) return false;
  if (fixed) return box.right <= 0 || box.bottom <= 0 || box.left >= innerWidth || box.top >= innerHeight;
  if (box.bottom <= 0 && box.bottom + scrollY <= 0) return true;
  return (
    box.right <= 0 &&
    box.right + scrollX <= 0 &&
    styleOf(document.body ?? document.documentElement).direction === 'ltr'
  );
}

/**
 * The part of a box inside `element` that is in the viewport and not clipped, if any.
 * @param {Element} element
 * @param {{left: number, top: number, right: number, bottom: number}} box
 */
export function partInView(element, { left, top, right, bottom } = element.getBoundingClientRect()) {
  const cut = (/** @type {DOMRect} */ clip) => {
    [left, top] = [Math.max(left, clip.left), Math.max(top, clip.top)];
    [right, bottom] = [Math.min(right, clip.right), Math.min(bottom, clip.bottom)];
  };
  cut(new DOMRect(0, 0, innerWidth, innerHeight));
  for (let each = containerOf(element); each; each = containerOf(each)) {
    if (clips(each)) cut(each.getBoundingClientRect());
  }
  return right > left && bottom > top ? new DOMRect(left, top, right - left, bottom - top) : null;
}

/** @param {DOMRect} box */
export function centreOf(box) {
  return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
}
