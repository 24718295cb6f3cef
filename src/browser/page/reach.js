// Finding a point at which the pointer gets to an element, scrolling if that helps.

import { forget, styleOf } from './memo.js';
import { CONTROLS } from './role.js';
import { closest, elementAt, encloses } from './tree.js';
import { centreOf, clips, containerOf, imageOf, partInView } from './visibility.js';

/** Where to try within a box, as fractions of its width and height. */
const SPOTS = [
  [0.5, 0.5],
  [0.25, 0.5],
  [0.75, 0.5],
  [0.04, 0.5],
  [0.96, 0.5],
  [0.5, 0.15],
  [0.5, 0.85],
];
/** Where in the viewport to bring the element, when sticky bars cover the middle. */
const HEIGHTS = [0.5, 0.25, 0.75, 0.08, 0.92];

/**
 * With no `point`, `cover` is what lies on top; with neither, the element cannot be brought into view.
 * @typedef {{point?: Point, cover?: Element, scrolled?: boolean}} Reach
 */

/**
 * @param {Element} element
 * @param {(hit: Element) => boolean} accepts Whether a hit counts as one on the element.
 * @param {() => DOMRect[]} boxes Where in the viewport it is now.
 * @returns {Reach}
 */
export function reach(element, accepts, boxes = () => boxesOf(element)) {
  let found = tryPoints(element, accepts, boxes());
  if (found.point) return found;
  const before = scrollersOf(element).map(
    (each) => /** @type {const} */ ([each, each.scrollLeft, each.scrollTop]),
  );
  const wasInView = found.cover;
  if (!wasInView) element.scrollIntoView({ block: 'center', inline: 'nearest', behavior: 'instant' });
  for (const height of HEIGHTS) {
    bringTo(element, height, () => centreOf(boxes()[0]));
    forget();
    const tried = tryPoints(element, accepts, boxes());
    if (tried.point) return { ...tried, scrolled: true };
    if (!found.cover) found = tried;
  }
  // Scrolling did not help, so the page is left as it was.
  if (wasInView) for (const [each, left, top] of before) each.scrollTo({ left, top, behavior: 'instant' });
  forget();
  return found;
}

/**
 * Whether a click on `hit` is one on the element.
 * @param {Element} element
 * @param {Element | null} hit
 */
export function isHitOn(element, hit) {
  if (!hit) return false;
  if (encloses(element, hit)) return true;
  const label = closest(hit, 'label');
  if (label instanceof HTMLLabelElement && label.control === element) return !innerControl(label, hit);
  // Text and icons often let the pointer through to the control that they are part of.
  return (
    styleOf(element).pointerEvents === 'none' &&
    !element.matches(CONTROLS) &&
    hit === closest(element, `${CONTROLS},label,[onclick]`)
  );
}

/**
 * The control of its own, inside the element, that a hit would go to: the link in a label, the button in a row.
 * @param {Element} element
 * @param {Element} hit
 */
function innerControl(element, hit) {
  const control = closest(hit, CONTROLS);
  if (!control || control === element || !encloses(element, control)) return null;
  if (element instanceof HTMLLabelElement) return control === element.control ? null : control;
  // A wrapper around one control stands for it.
  return element.textContent.trim() === control.textContent.trim() ? null : control;
}

/**
 * @param {Element} element
 * @param {(hit: Element) => boolean} accepts
 * @param {DOMRect[]} boxes
 * @returns {Reach}
 */
function tryPoints(element, accepts, boxes) {
  /** @type {Reach} */
  const found = {};
  for (const box of boxes) {
    const part = partInView(element, box);
    for (const [across, down] of part ? SPOTS : []) {
      const point = pixelIn(/** @type {DOMRect} */ (part), across, down);
      const hit = elementAt(point);
      if (!hit) continue;
      if (!accepts(hit)) found.cover ??= hit;
      else if (!innerControl(element, hit)) return { point };
      else if (element.matches(CONTROLS)) found.point ??= point;
      else found.cover ??= hit;
      // What covers the middle is in the way, even if it leaves an edge free.
      if (found.cover && across === 0.5 && down === 0.5 && isSubstantial(found.cover, element))
        return { cover: found.cover };
    }
  }
  return found;
}

/**
 * @param {Element} cover
 * @param {Element} element
 */
function isSubstantial(cover, element) {
  return (
    !encloses(cover, element) &&
    !encloses(element, cover) &&
    closest(cover, '[aria-busy=true],[role=progressbar]') !== null
  );
}

/**
 * Mouse events have whole coordinates, so the hit test is made with such too.
 * @param {DOMRect} box
 * @param {number} across
 * @param {number} down
 */
function pixelIn(box, across, down) {
  const [x, y] = [box.left + box.width * across, box.top + box.height * down];
  return { x: Math.max(Math.ceil(box.left), Math.floor(x)), y: Math.max(Math.ceil(box.top), Math.floor(y)) };
}

/**
 * An inline element has a box for each line, and one with no size of its own has those of its content.
 * @param {Element} element
 */
export function boxesOf(element) {
  if (element instanceof HTMLAreaElement) return [boxOfArea(element)];
  const sized = (/** @type {DOMRectList} */ boxes) =>
    [...boxes].filter((box) => box.width && box.height).slice(0, 8);
  const own = sized(element.getClientRects());
  if (own.length) return own;
  const range = document.createRange();
  range.selectNodeContents(element);
  const inner = sized(range.getClientRects());
  return inner.length ? inner : [element.getBoundingClientRect()];
}

/** @param {HTMLAreaElement} area */
function boxOfArea(area) {
  const image = (imageOf(area) ?? area).getBoundingClientRect();
  const numbers = (area.coords.match(/[\d.]+/g) ?? []).map(Number);
  if (numbers.length < 3) return image;
  const [x, y, radius] = numbers;
  const corners = numbers.length === 3 ? [x - radius, y - radius, x + radius, y + radius] : numbers;
  const [xs, ys] = [0, 1].map((axis) => corners.filter((_, index) => index % 2 === axis));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return new DOMRect(image.left + left, image.top + top, Math.max(...xs) - left, Math.max(...ys) - top);
}

/**
 * Scrolls so that a point of the element comes to a fraction of the height of each box that scrolls it.
 * @param {Element} element
 * @param {number} height
 * @param {() => Point} point
 */
function bringTo(element, height, point) {
  for (const scroller of scrollersOf(element)) {
    const box = viewOf(scroller);
    const { x, y } = point();
    const left = x < box.left || x > box.right || height !== 0.5 ? x - box.left - box.width / 2 : 0;
    scroller.scrollBy({ left, top: y - box.top - box.height * height, behavior: 'instant' });
  }
}

/**
 * The boxes that a person could scroll to move the element, innermost first.
 * @param {Element} element
 */
export function scrollersOf(element) {
  const scrollers = [];
  let outermost = element;
  for (let each = containerOf(element); each; each = containerOf(each)) {
    if (isScroller(each)) scrollers.push(each);
    outermost = each;
  }
  const page = document.scrollingElement;
  return page && styleOf(outermost).position !== 'fixed' ? [...scrollers, page] : scrollers;
}

/** @param {Element} element */
export function isScroller(element) {
  return /auto|scroll/.test(styleOf(element).overflow) && clips(element);
}

/**
 * The part of the viewport through which a scroller shows its content.
 * @param {Element} scroller
 */
export function viewOf(scroller) {
  return scroller === document.scrollingElement
    ? new DOMRect(0, 0, innerWidth, innerHeight)
    : scroller.getBoundingClientRect();
}
