// When to look at the page: at once when it changes, less often when that would slow it down, and not at
// all while nothing is awaited.

import { askAs, sendQuestions, withDoubt } from './frames.js';
import { onNextFrame, tell } from './host.js';
import { isReady } from './loading.js';
import { forget } from './memo.js';
import { discoverRoots, select, shadowRoots } from './tree.js';

/** The share of the page's time that looking may take in the long run. */
const SHARE = 0.025;
/** The milliseconds of looking that may be spent in a burst, and are granted anew with each command. */
const BURST = 60;
/** A storm is this many changes within `STORM_WINDOW` milliseconds, in several batches. */
const STORM_CHANGES = 3000;
const STORM_WINDOW = 250;
/** How long the observer stays off before it checks whether the storm has passed. */
const STORM_BREAK = 1000;
const WATCHDOG = 200;
const FURTHER_AFTER = 700;

const OBSERVED = { subtree: true, childList: true, attributes: true, characterData: true };
/** What can change the picture with no mutation. */
const EVENTS = `resize scroll focusin focusout input change toggle load pointerover hashchange transitionstart
  transitionend transitioncancel animationstart animationend slotchange`.split(/\s+/);

/** @type {Map<() => void, number>} */
const viewers = new Map();
let viewersAdded = 0;
const mutations = new MutationObserver(onMutations);
const sizes = new ResizeObserver(() => changed());
let observing = false;
let changes = 0;
let lastChange = 0;

let credit = BURST;
let creditedAt = 0;
let lastCost = 0;
let dueAt = Infinity;
let dueTimer = 0;
let framePending = false;
let looking = false;

let tally = { since: 0, changes: 0, batches: 0 };
let stormUntil = 0;
let stormTold = false;
/** @type {number | null} */
let missedAt = null;
let lookedFurther = false;
let discovered = { at: -Infinity, changes: -1 };

/**
 * Has `viewer` called in every look from now on.
 * @param {() => void} viewer
 */
export function addViewer(viewer) {
  if (!viewers.has(viewer)) viewers.set(viewer, ++viewersAdded);
  if (!observing) observe();
}

/** @param {() => void} viewer */
export function removeViewer(viewer) {
  askAs(viewers.get(viewer) ?? 0);
  viewers.delete(viewer);
  if (!looking) afterLook();
}

/**
 * Looks now.
 * @param {() => void} [only] The one viewer to call, if nothing has changed for the others.
 */
export function look(only) {
  if (looking || !viewers.size) return;
  looking = true;
  const began = performance.now();
  if (!only) cancelDue();
  try {
    if (discovered.changes < 0 && isReady()) discover();
    forget();
    for (const [viewer, id] of [...viewers]) {
      if (only && viewer !== only) continue;
      askAs(id);
      viewer();
    }
  } finally {
    looking = false;
    askAs(0);
    const now = performance.now();
    lastCost = now - began;
    credit = Math.min(BURST, credit + (now - creditedAt) * SHARE) - lastCost;
    creditedAt = now;
    afterLook();
  }
}

function afterLook() {
  askAs(0);
  forget();
  sendQuestions();
  if (!viewers.size) return stopObserving();
  if (stormUntil) changed();
  // The watchdog is for what no observer reports, such as a style sheet edited by script.
  else lookIn(Math.min(2000, Math.max(WATCHDOG, lastCost * 300)));
}

/**
 * Makes sure of a look within so many milliseconds.
 * @param {number} ms
 */
export function lookIn(ms) {
  const at = performance.now() + ms;
  if (at >= dueAt) return;
  clearTimeout(dueTimer);
  dueAt = at;
  dueTimer = setTimeout(onDue, Math.ceil(ms));
}

/**
 * Whether so many milliseconds have passed since a moment. If not, there will be a look when they have.
 * @param {number} since
 * @param {number} ms
 */
export function hasRested(since, ms) {
  const left = since + ms - performance.now();
  if (left > 0) lookIn(left);
  return left <= 0;
}

function onDue() {
  cancelDue();
  if (isReady() && discovered.changes !== changes && performance.now() - discovered.at > 1000) discover();
  look();
}

function cancelDue() {
  clearTimeout(dueTimer);
  dueAt = Infinity;
}

export function lookNextFrame() {
  if (framePending) return;
  framePending = true;
  onNextFrame(() => {
    framePending = false;
    look();
  });
}

function discover() {
  discovered = { at: performance.now(), changes };
  discoverRoots().forEach(observeRoot);
}

/** Something is missing. If it stays so, this brings out the parts of the page that are costly to get at. */
export function lookFurther() {
  if (!isReady() || lookedFurther || !hasRested((missedAt ??= performance.now()), FURTHER_AFTER)) return;
  lookedFurther = true;
  // Only the host can see into a closed root that the parser has attached.
  tell('closedRoots');
  for (const frame of select(document, 'iframe[loading=lazy]')) frame.setAttribute('loading', 'eager');
}

/** Something may be different. Looks as soon as the page can afford it. */
export function changed() {
  if (!viewers.size) return;
  const now = performance.now();
  if (stormUntil && now > stormUntil) {
    stormUntil = 0;
    observe();
  }
  const debt = -(credit + (now - creditedAt) * SHARE);
  if (debt > 0) lookIn(Math.min(1000, debt / SHARE));
  // While a document is parsed, only what gets drawn was ever there for a person to see.
  else if (stormUntil || looking || !isReady()) lookNextFrame();
  else look();
}

/** A command from the host is worth looking for, whatever the page has cost so far. */
export function grantCredit() {
  credit = BURST;
  missedAt = null;
}

/** @param {MutationRecord[]} records */
function onMutations(records) {
  changes++;
  lastChange = performance.now();
  if (lastChange - tally.since > STORM_WINDOW) tally = { since: lastChange, changes: 0, batches: 0 };
  tally.changes +=
    records.length > 8 ? records.length : records.reduce((sum, each) => sum + 1 + each.addedNodes.length, 0);
  if (tally.changes > STORM_CHANGES && ++tally.batches >= 3 && isReady()) {
    // The records alone would slow the page down, and every frame is known to bring changes.
    mutations.disconnect();
    stormUntil = lastChange + STORM_BREAK;
    if (!stormTold) tell('storm');
    stormTold = true;
  }
  changed();
}

/** @param {Event} event */
function onEvent(event) {
  // A fade has not got anywhere in the frame in which it starts.
  if (event.type.endsWith('start')) lookIn(30);
  else if (event.type === 'currententrychange') queueMicrotask(changed);
  // The page's own listeners have yet to run, and may undo what the event announces.
  else lookIn(0);
}

function observe() {
  observing = true;
  changes++;
  mutations.observe(document, OBSERVED);
  shadowRoots().forEach(observeRoot);
  for (const type of EVENTS) addEventListener(type, onEvent, { capture: true, passive: true });
  window.navigation?.addEventListener('currententrychange', onEvent);
}

function stopObserving() {
  if (!observing) return;
  observing = false;
  stormUntil = 0;
  cancelDue();
  mutations.disconnect();
  sizes.disconnect();
  for (const type of EVENTS) removeEventListener(type, onEvent, true);
  window.navigation?.removeEventListener('currententrychange', onEvent);
}

/** @param {ShadowRoot} root */
export function observeRoot(root) {
  changes++;
  if (!observing || stormUntil) return;
  mutations.observe(root, OBSERVED);
  lookIn(0);
}

/** @param {Element} element */
export function watchSizeOf(element) {
  sizes.observe(element);
}

/** A number that differs after any mutation, as long as there is a viewer. */
export function changeCount() {
  return stormUntil ? ++changes : changes;
}

/** When the page last changed while there was a viewer. */
export function lastChangeAt() {
  return stormUntil ? performance.now() : lastChange;
}

/** @type {Map<() => void, number>} */
const ticketsByStop = new Map();

/**
 * Calls `step` in every look until it has an outcome that no frame has left in doubt.
 * @param {{ticket: number, timeout: number}} errand
 * @param {() => Outcome | Waiting} step
 * @returns {Promise<Outcome>}
 */
export function until({ ticket, timeout }, step) {
  return new Promise((resolve) => {
    let why = 'a frame of the page did not answer';
    const finish = (/** @type {Outcome} */ outcome) => {
      clearTimeout(timer);
      ticketsByStop.delete(stop);
      removeViewer(viewer);
      resolve(outcome);
    };
    const viewer = () => {
      try {
        const [outcome, inDoubt] = withDoubt(() =>
          isReady() ? step() : waiting('the page was still loading'),
        );
        if (outcome.is === 'waiting') why = outcome.why;
        else if (!inDoubt) finish(outcome);
      } catch (error) {
        finish({ is: 'failed', why: error instanceof Error ? error.message : String(error) });
      }
    };
    const stop = () => finish({ is: 'late', why: 'it was called off' });
    const timer = setTimeout(() => {
      look(viewer);
      if (ticketsByStop.has(stop)) finish({ is: 'late', why });
    }, timeout);
    ticketsByStop.set(stop, ticket);
    addViewer(viewer);
    look(viewer);
  });
}

/** Ends all waits, and turns to the document that the window has now. */
export function startOver() {
  for (const stop of [...ticketsByStop.keys()]) stop();
  discovered = { at: -Infinity, changes: -1 };
  lookedFurther = false;
  stopObserving();
  if (viewers.size) observe();
}

/** @param {number} ticket */
export function stopWaiting(ticket) {
  for (const [stop, each] of [...ticketsByStop]) if (each === ticket) stop();
}

/**
 * @param {string} why
 * @returns {Waiting}
 */
export function waiting(why) {
  return { is: 'waiting', why };
}

/**
 * @param {unknown} value
 * @returns {Outcome}
 */
export function done(value = null) {
  return { is: 'done', value };
}
