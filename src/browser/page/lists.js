// Lists that load or draw their rows only as they are scrolled: reading all of one, and searching through them.

import { explained } from './explain.js';
import { counts, find, findNear, validate } from './find.js';
import { withoutFrames } from './frames.js';
import { nextFrame, onNextFrame } from './host.js';
import { done, hasRested, lastChangeAt, look, until, waiting } from './looks.js';
import { forget, perLook } from './memo.js';
import { isScroller, scrollersOf, viewOf } from './reach.js';
import { isOptional, lack, partOf } from './read.js';
import { soleTarget } from './target.js';
import { newTraffic, traffic } from './traffic.js';
import { select } from './tree.js';
import { isVisible } from './visibility.js';

const MAX_ROWS = 100_000;
/** How long the end of a list must stay as it is, to be the end. */
const END_QUIET = 400;
/** The same, once the page has shown a sign of life there, such as a spinner. */
const BUSY_END_QUIET = 2000;
/** How far to scroll at once, as a share of the view. */
const STRIDE = 0.8;

/**
 * A row, and where it was: `place` in its scroller's content, `top` in the viewport.
 * @typedef {{element: Element, source: string, place: number, top: number, height: number, cells: object}} Row
 *
 * @typedef {object} Harvest
 * @property {number} ticket
 * @property {Element | null} scroller
 * @property {number} home Where the scroller stood at first.
 * @property {Row[]} passed The rows that a virtual list has taken out of the page again.
 * @property {Row[]} present
 * @property {boolean} slow The list draws late, so every stride is waited out.
 * @property {number} reachedEndAt When the scroller last moved.
 */

/** @type {Harvest | null} */
let harvest = null;

/**
 * Waits for a first row, and says in which documents the rows are: `null` stands for this one.
 * @param {Errand} errand
 */
export async function locateRows(errand) {
  const outcome = await until(errand, () => {
    validate(errand.locator);
    const rows = find(errand.locator).filter(counts);
    if (!rows.length) return /** @type {Outcome | Waiting} */ (soleTarget(errand));
    const places = rows.map(({ far }) => (far ? { only: far.id.split(':')[0], locator: far.via } : null));
    return done([...new Map(places.map((place) => [JSON.stringify(place), place])).values()]);
  });
  return explained(errand, outcome);
}

/**
 * Takes in the rows that are there and scrolls on. Resolves to all rows at the end, and to `null` before it.
 * @param {Errand & {columns: Column[]}} errand
 * @returns {Promise<Outcome>}
 */
export async function harvestRows(errand) {
  for (const { locator } of errand.columns) validate(locator);
  if (harvest?.ticket !== errand.ticket) harvest = await beginHarvest(errand);
  const state = harvest;
  const { scroller } = state;
  const fetching = newTraffic();
  const moved = scroller !== null && state.present.length > 0 && scrollOn(state, scroller);
  const began = performance.now();
  let frames = 0;
  onNextFrame(() => onNextFrame(() => ((frames = 2), look())));

  return until(errand, () => {
    if (fetching()) return waiting('its next rows were still loading');
    const rows = readRows(errand, state);
    if (typeof rows === 'string') return waiting(rows);
    if (rows.length && !isSameRows(rows, state.present)) {
      merge(state, rows);
      const tooMany = state.passed.length + rows.length > MAX_ROWS;
      return tooMany ? { is: 'failed', why: `the list has more than ${MAX_ROWS} rows` } : done();
    }
    if (!rows.length) return waiting('its rows went away');
    if (moved && !state.slow) return frames ? done() : waiting('the page drew no frame');
    if (traffic.open && !hasRested(began, Math.min(BUSY_END_QUIET, errand.patience)))
      return waiting('its next rows were still loading');
    const stirred = lastChangeAt() > state.reachedEndAt || showsSpinner(scroller);
    const quiet = !scroller ? 0 : Math.min(stirred ? BUSY_END_QUIET : END_QUIET, errand.patience);
    if (!hasRested(began, quiet) || !hasRested(Math.min(traffic.changedAt, began + errand.patience), 50))
      return waiting('it had not come to rest');
    if (moved) return done();
    scroller?.scrollTo({ top: state.home, behavior: 'instant' });
    harvest = null;
    const present = state.passed.length ? byPlace(rows) : rows;
    return done([...state.passed, ...present].map(({ cells }) => cells));
  });
}

/**
 * @param {Errand} errand
 * @returns {Promise<Harvest>}
 */
async function beginHarvest({ ticket, locator }) {
  const last = findNear(locator).at(-1);
  const scroller =
    (last && scrollersOf(last).find((each) => each.scrollHeight > each.clientHeight + 1)) ?? null;
  const home = scroller?.scrollTop ?? 0;
  if (scroller && home > 0) {
    scroller.scrollTo({ top: 0, behavior: 'instant' });
    await nextFrame();
    await nextFrame();
    forget();
  }
  return { ticket, scroller, home, passed: [], present: [], slow: false, reachedEndAt: Infinity };
}

/**
 * Brings the last known row to the top of the view, or goes on beyond it. Returns whether anything moved.
 * @param {Harvest} state
 * @param {Element} scroller
 */
function scrollOn(state, scroller) {
  const from = scroller.scrollTop;
  const { height } = viewOf(scroller);
  const toLast = lastPlace(state.present) - height * (1 - STRIDE);
  scroller.scrollTo({
    top: Math.max(toLast, from + height * STRIDE * Number(toLast <= from + 1)),
    behavior: 'instant',
  });
  const moved = scroller.scrollTop > from;
  if (moved) state.reachedEndAt = performance.now();
  return moved;
}

/** @param {Row[]} rows */
function lastPlace(rows) {
  return rows.reduce((last, { place }) => Math.max(last, place), 0);
}

/** @param {Row[]} rows */
function byPlace(rows) {
  return [...rows].sort((a, b) => a.place - b.place);
}

/** @param {Element | null} scroller */
function showsSpinner(scroller) {
  const spinners =
    '[aria-busy=true],[role=progressbar]:not([aria-valuenow]),[class*=spinner],[class*=loading]';
  return scroller !== null && select(scroller, spinners).some(isVisible);
}

/**
 * The rows that are in the page, or what is wrong with one of them.
 * @param {Errand & {columns: Column[]}} errand
 * @param {Harvest} state
 * @returns {Row[] | string}
 */
function readRows({ locator, columns }, { scroller, present, passed }) {
  const origin = scroller ? viewOf(scroller).top - scroller.scrollTop : 0;
  const known = new Map(present.map((row) => [row.element, row]));
  const rows = [];
  for (const element of findNear(locator)) {
    const { top, height } = element.getBoundingClientRect();
    const source = element.textContent;
    const old = known.get(element)?.source === source ? known.get(element) : undefined;
    // A sticky header goes along with the view, and stays the first row.
    const place = old && old.top === top ? old.place : top - origin;
    const cells = old?.cells ?? readCells(element, columns);
    if (typeof cells === 'string') return `in row ${passed.length + rows.length + 1}, ${cells}`;
    rows.push({ element, source, place, top, height, cells });
  }
  return rows;
}

/**
 * @param {Element} row
 * @param {Column[]} columns
 */
function readCells(row, columns) {
  const cells = [];
  for (const { name, locator, part } of columns) {
    const all = withoutFrames(() => find(locator, 'none', row));
    // An empty cell is still a cell, and a row may be its own link.
    const found = (all.some(counts) ? all.filter(counts) : all).map((match) => match.element);
    const [cell] = found.length ? found : rowsMatching(locator).has(row) ? [row] : [];
    const value = cell ? partOf(cell, part) : null;
    if (found.length > 1) return `${found.length} elements match the column "${name}". Narrow it with Nth`;
    if (value === null && !isOptional(part)) {
      return `${cell ? lack(cell, part) : 'nothing matches'} for the column "${name}". Use Optional if that is expected`;
    }
    cells.push([name, value]);
  }
  return Object.fromEntries(cells);
}

const rowsMatching = perLook((/** @type {Locator} */ locator) => new Set(findNear(locator)));

/**
 * @param {Row[]} rows
 * @param {Row[]} others
 */
function isSameRows(rows, others) {
  // Digits that tick by themselves are no news; a recycled row has moved as well.
  return (
    rows.length === others.length &&
    rows.every((row, index) => {
      const other = others[index];
      return (
        Math.abs(row.place - other.place) < row.height / 2 + 1 &&
        row.source.replace(/\d/g, '') === other.source.replace(/\d/g, '')
      );
    })
  );
}

/**
 * Keeps the rows that have left the page above the view. Rows are told apart by their place, since a virtual
 * list reuses its elements, and two rows may read the same.
 * @param {Harvest} state
 * @param {Row[]} rows
 */
function merge(state, rows) {
  const { scroller, present } = state;
  const still = new Set(rows.map(({ cells }) => cells));
  const gone = present.filter(({ cells }) => !still.has(cells));
  const before = new Set(present.map(({ cells }) => cells));
  const fresh = rows.filter(({ cells }) => !before.has(cells));
  const firstFresh = fresh.reduce((first, { place }) => Math.min(first, place), Infinity);
  const tallest = rows.reduce((most, { height }) => Math.max(most, height), 0);
  if (
    scroller &&
    gone.length &&
    fresh.length &&
    !state.slow &&
    firstFresh > lastPlace(present) + tallest * 1.9
  ) {
    // The list was drawn too late for one stride, and rows were skipped.
    state.slow = true;
    scroller.scrollTo({ top: lastPlace(present) - viewOf(scroller).height, behavior: 'instant' });
    return;
  }
  const replaced = (/** @type {Row} */ row) => row.place > firstFresh - row.height / 2;
  while (state.passed.length && replaced(state.passed[state.passed.length - 1])) state.passed.pop();
  if (scroller)
    for (const row of byPlace(gone))
      if (!replaced(row) && row.place < scroller.scrollTop) state.passed.push(row);
  state.present = rows;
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
  const overflows = (/** @type {Element} */ each) => each.scrollHeight > each.clientHeight + 1;
  const inside = (/** @type {Element | Document} */ scope) =>
    select(scope, ':not(textarea,select):has(*)').filter((each) => overflows(each) && isScroller(each));
  const own =
    locator.by === 'option'
      ? anchors.flatMap((option) => scrollersOf(option).slice(0, -1).filter(overflows).slice(0, 1))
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
