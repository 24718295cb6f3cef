// Reading all rows of a list, which may load or draw them only as it is scrolled.

import { explained } from './explain.js';
import { counts, find, findNear, validate } from './find.js';
import { withoutFrames } from './frames.js';
import { nextFrame, onNextFrame } from './host.js';
import { done, hasRested, lastChangeAt, look, until, waiting } from './looks.js';
import { forget, perLook } from './memo.js';
import { isOptional, isStopgap, lack, partOf } from './read.js';
import { STRIDE, trackFor } from './scroll.js';
import { soleTarget } from './target.js';
import { newTraffic, traffic } from './traffic.js';
import { byTreeOrder, select } from './tree.js';
import { isVisible, partInView } from './visibility.js';

const MAX_ROWS = 100_000;
/** How long a list must stay as it is to have no more rows: if no script hears of the scrolling, */
const PLAIN_QUIET = 100;
/** if one does, */
const LAZY_QUIET = 1000;
/** and once the page has shown a sign of life, such as a spinner. */
const BUSY_QUIET = 2000;

/**
 * A row, and where it was: `place` in its scroller's content, `start` in the viewport.
 * @typedef {{element: Element, source: string, place: number, start: number, size: number, cells: object}} Row
 *
 * @typedef {object} Harvest
 * @property {number} ticket
 * @property {import('./scroll.js').Track} track
 * @property {number} home Where the scroller stood at first.
 * @property {Row[]} passed The rows that a virtual list has taken out of the page again.
 * @property {Row[]} present
 * @property {boolean} beyond No rows came after the last, so what follows the list is passed quickly.
 * @property {boolean} slow That has skipped rows, so every stride is waited out.
 * @property {number} since When the scroller last moved, or rows last came.
 */

/** @type {Harvest | null} */
let harvest = null;
/** The latest elements that the page waits to see scrolled into view. @type {WeakRef<Element>[]} */
const sentinels = [];

/** @param {EventTarget} target */
export function noteSentinel(target) {
  if (target instanceof Element && sentinels.push(new WeakRef(target)) > 200) sentinels.shift();
}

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
 * @param {Errand & {columns: Column[], hearsScrolling: boolean}} errand
 * @returns {Promise<Outcome>}
 */
export async function harvestRows(errand) {
  for (const { locator } of errand.columns) validate(locator);
  if (harvest?.ticket !== errand.ticket) harvest = await beginHarvest(errand);
  const state = harvest;
  const fetching = newTraffic();
  const moved = state.present.length > 0 && scrollOn(state);
  const began = performance.now();
  const hasWaited = (/** @type {number} */ ms) => hasRested(state.since, Math.min(ms, errand.patience));
  let drawn = false;
  onNextFrame(() => onNextFrame(() => ((drawn = true), look())));

  return until(errand, () => {
    if (fetching()) return waiting('its next rows were still loading');
    const elements = findNear(errand.locator);
    if (elements.some((each) => isStopgap(each) && partInView(each)) && !hasRested(began, errand.patience))
      return waiting('its rows were still placeholders');
    const rows = readRows(elements, errand.columns, state);
    if (typeof rows === 'string') return waiting(rows);
    if (!rows.length && state.present.length) return waiting('its rows went away');
    if (!isSameRows(rows, state.present)) {
      if (leavesAGap(state, rows)) {
        if (state.beyond) goBack(state);
        if (!hasWaited(LAZY_QUIET)) return waiting('some of its rows were missing');
      }
      merge(state, rows);
      const tooMany = state.passed.length + rows.length > MAX_ROWS;
      return tooMany ? { is: 'failed', why: `the list has more than ${MAX_ROWS} rows` } : done();
    }
    if (moved && state.beyond) return drawn ? done() : waiting('the page drew no frame');
    if (traffic.open && !hasWaited(BUSY_QUIET)) return waiting('its next rows were still loading');
    if (
      !hasWaited(quietFor(state, errand.hearsScrolling)) ||
      !hasRested(Math.min(traffic.changedAt, began + errand.patience), 50)
    )
      return waiting('it had not come to rest');
    state.beyond = !state.slow;
    if (moved) return done();
    state.track.go(state.home);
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
  const track = trackFor(findNear(locator));
  const home = track.offset();
  if (home > 0) {
    track.go(0);
    await nextFrame();
    await nextFrame();
    forget();
  }
  return {
    ticket,
    track,
    home,
    passed: [],
    present: [],
    beyond: false,
    slow: false,
    since: performance.now(),
  };
}

/**
 * Brings the last known row to the start of the view, or goes on beyond it. Returns whether anything moved.
 * @param {Harvest} state
 */
function scrollOn(state) {
  // A list that has grown may only now have something to scroll.
  if (!state.track.scrolls()) state.track = trackFor(state.present.map(({ element }) => element));
  const { track } = state;
  const [from, { size }] = [track.offset(), track.view()];
  const toLast = lastPlace(state.present) - size * (1 - STRIDE);
  track.go(toLast > from + 1 ? toLast : from + size * STRIDE);
  const moved = track.offset() > from;
  if (moved) state.since = performance.now();
  return moved;
}

/** @param {Harvest} state */
function goBack(state) {
  state.track.go(lastPlace(state.present) - state.track.view().size * (1 - STRIDE));
  Object.assign(state, { beyond: false, slow: true, since: performance.now() });
}

/** @param {Row[]} rows */
function lastPlace(rows) {
  return rows.reduce((last, { place }) => Math.max(last, place), 0);
}

/** @param {Row[]} rows */
function firstPlace(rows) {
  return rows.reduce((first, { place }) => Math.min(first, place), Infinity);
}

/** @param {Row[]} rows */
function byPlace(rows) {
  return [...rows].sort((a, b) => a.place - b.place);
}

/**
 * @param {Harvest} state
 * @param {boolean} hearsScrolling
 */
function quietFor({ track, present, since }, hearsScrolling) {
  const last = present.at(-1)?.element;
  const awaitsEnd = sentinels.some((reference) => {
    const sentinel = reference.deref();
    return last && sentinel?.isConnected && byTreeOrder(last, sentinel) <= 0;
  });
  if (!awaitsEnd && !track.scrolls()) return 0;
  const spinners =
    '[aria-busy=true],[role=progressbar]:not([aria-valuenow]),[class*=spinner],[class*=loading]';
  if (select(track.scroller, spinners).some(isVisible)) return BUSY_QUIET;
  if (!awaitsEnd && !hearsScrolling && track.scroller.getRootNode() === document) return PLAIN_QUIET;
  return lastChangeAt() > since ? BUSY_QUIET : LAZY_QUIET;
}

/**
 * The rows that are in the page, or what is wrong with one of them.
 * @param {Element[]} elements
 * @param {Column[]} columns
 * @param {Harvest} state
 * @returns {Row[] | string}
 */
function readRows(elements, columns, { track, present, passed }) {
  const origin = track.view().start - track.offset();
  const known = new Map(present.map((row) => [row.element, row]));
  const rows = [];
  for (const element of elements) {
    const { start, size } = track.span(element.getBoundingClientRect());
    const source = element.textContent;
    const old = known.get(element)?.source === source ? known.get(element) : undefined;
    // A sticky header goes along with the view, and stays the first row.
    const place = old && old.start === start ? old.place : start - origin;
    const cells = old?.cells ?? readCells(element, columns);
    const isLacking = typeof cells === 'string' || Object.values(cells).every((cell) => cell === null);
    if (isLacking && isHeaderRow(element)) continue;
    if (typeof cells === 'string') return `in row ${passed.length + rows.length + 1}, ${cells}`;
    rows.push({ element, source, place, start, size, cells });
  }
  return rows.length || !elements.length || present.length ? rows : 'it had only a header';
}

/** @param {Element} row */
function isHeaderRow(row) {
  return row.matches(':has(> th,[role=columnheader]):not(:has(td,[role=cell],[role=gridcell])),thead > tr');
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
        Math.abs(row.place - other.place) < row.size / 2 + 1 &&
        row.source.replace(/\d/g, '') === other.source.replace(/\d/g, '')
      );
    })
  );
}

/**
 * Whether a virtual list shows rows that do not follow on the known ones.
 * @param {Harvest} state
 * @param {Row[]} rows
 */
function leavesAGap({ present }, rows) {
  const known = new Set(present.map(({ cells }) => cells));
  const fresh = rows.filter(({ cells }) => !known.has(cells));
  const noneGone = rows.length - fresh.length === present.length;
  const largest = rows.reduce((most, { size }) => Math.max(most, size), 0);
  return !noneGone && fresh.length > 0 && firstPlace(fresh) > lastPlace(present) + largest * 1.9;
}

/**
 * Keeps the rows that have left the page behind the view. Rows are told apart by their place, since a virtual
 * list reuses its elements, and two rows may read the same.
 * @param {Harvest} state
 * @param {Row[]} rows
 */
function merge(state, rows) {
  const { track, present, passed } = state;
  const [before, still] = [present, rows].map((list) => new Set(list.map(({ cells }) => cells)));
  const fresh = rows.filter(({ cells }) => !before.has(cells));
  // A list that measures its rows moves them, so only the old places of those that stayed tell the order.
  const stayed = byPlace(present).filter(({ cells }, index) => still.has(cells) && index > 0);
  const border = Math.min(firstPlace(fresh), firstPlace(stayed));
  const isBehind = (/** @type {Row} */ row) => row.place <= border - row.size / 2;
  while (passed.length && !isBehind(passed[passed.length - 1])) passed.pop();
  for (const row of byPlace(present.filter(({ cells }) => !still.has(cells))))
    if (isBehind(row) && row.place < track.offset()) passed.push(row);
  Object.assign(state, { present: rows, beyond: false, since: performance.now() });
}
