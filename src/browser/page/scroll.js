// Scrolling a list along its length, and searching through the lists that could hold a missing target.

import { findNear } from './find.js';
import { nextFrame } from './host.js';
import { done } from './looks.js';
import { isScroller, scrollersOf, viewOf } from './reach.js';
import { lineageOf, select } from './tree.js';
import { clips } from './visibility.js';

/** How far to scroll at once, as a share of the view. */
export const STRIDE = 0.8;

/**
 * A scroller, seen along the direction in which its rows follow each other.
 * @typedef {ReturnType<typeof trackOf>} Track
 */

/**
 * The track that rows lie on. If nothing scrolls them yet, that is the page.
 * @param {Element[]} rows
 */
export function trackFor(rows) {
  const last = rows.at(-1);
  const [first, end] = [rows[0], last].map((row) => row?.getBoundingClientRect());
  const abreast = first && end && first.top === end.top && first.left < end.left;
  const scrollers = last ? scrollersOf(last) : [];
  const sideways = abreast && scrollers.find((each) => each.scrollWidth > each.clientWidth + 1);
  return trackOf(
    sideways || scrollers.find(overflows) || scrollers[0] || document.documentElement,
    Boolean(sideways),
  );
}

/**
 * @param {Element} scroller
 * @param {boolean} sideways
 */
function trackOf(scroller, sideways) {
  const span = (/** @type {DOMRect} */ box) =>
    sideways ? { start: box.left, size: box.width } : { start: box.top, size: box.height };
  return {
    scroller,
    span,
    view: () => span(viewOf(scroller)),
    offset: () => (sideways ? scroller.scrollLeft : scroller.scrollTop),
    scrolls: () => sideways || overflows(scroller),
    go: (/** @type {number} */ to) =>
      scroller.scrollTo({ [sideways ? 'left' : 'top']: to, behavior: 'instant' }),
  };
}

/** @param {Element} element */
function overflows(element) {
  return element.scrollHeight > element.clientHeight + 1;
}

/**
 * Scrolls every list that could hold a missing target one stride on, or back to its top. Resolves to whether
 * anything moved.
 * @param {{locator: Locator, rewind: boolean}} errand
 */
export async function sweep({ locator, rewind }) {
  const anchors =
    locator.by === 'option'
      ? findNear({ ...locator, name: null }).slice(0, 1)
      : locator.by === 'within'
        ? findNear(locator.outer)
        : [];
  const inside = (/** @type {Element | Document} */ scope) =>
    select(scope, ':not(textarea,select):has(*)').filter((each) => overflows(each) && isScroller(each));
  const own =
    locator.by === 'option'
      ? anchors.flatMap((option) =>
          lineageOf(option)
            .filter((each) => clips(each) && overflows(each))
            .slice(0, 1),
        )
      : anchors.flatMap((anchor) => [
          ...(isScroller(anchor) && overflows(anchor) ? [anchor] : []),
          ...inside(anchor),
        ]);
  const scrollers =
    own.length || locator.by === 'option'
      ? own
      : [...inside(document), document.scrollingElement ?? document.documentElement];
  let moved = false;
  for (const scroller of new Set(scrollers)) {
    const from = scroller.scrollTop;
    scroller.scrollTo({ top: rewind ? 0 : from + viewOf(scroller).height * STRIDE, behavior: 'instant' });
    moved ||= scroller.scrollTop !== from;
  }
  if (moved) await nextFrame();
  return done(moved);
}
