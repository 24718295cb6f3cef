// The page's side of the driver: it announces each document to the host, and carries out the host's commands.

import { aim, pass } from './aim.js';
import { conceal } from './conceal.js';
import { answerParent, forgetAnswers } from './details.js';
import { filterBox, readChoice } from './dropdown.js';
import { enter, nextKey, readBack, setValue } from './edit.js';
import { explained, explainProbe } from './explain.js';
import { clearFilled, recall, wipedFields } from './filled.js';
import { dropLinks, framesIn, heard, linked } from './frames.js';
import { admit, guardOf, INPUT_LISTENERS, isStillMeant, standDown, takesDrop } from './guard.js';
import { DOCUMENT_ID, nextFrame, pause, tell } from './host.js';
import { elementWithId } from './ids.js';
import { harvestRows, locateRows, noteSentinel } from './lists.js';
import { whenReady } from './loading.js';
import { changed, done, grantCredit, look, observeRoot, startOver, stopWaiting, until } from './looks.js';
import { forget } from './memo.js';
import { pinpointAll, pinpointFrame, prove } from './pinpoint.js';
import { read } from './read.js';
import { record } from './record.js';
import { retire } from './retire.js';
import { sweep } from './scroll.js';
import { bringUp, drawNumbers, survey } from './survey.js';
import { revealStep } from './target.js';
import { noteTraffic } from './traffic.js';
import { focusedElement, noteRoot } from './tree.js';
import { framesCaughtUp, holdNow, inherit, stage, start, unstage, unwatch } from './watches.js';

/** @typedef {{ticket: number, arm: Armed[]}} Arming */

/** @type {Record<string, (errand: any) => unknown>} */
const COMMANDS = {
  ...{
    aim,
    pass,
    enter,
    nextKey,
    readChoice,
    read,
    locateRows,
    harvestRows,
    sweep,
    conceal,
    holdNow,
    settle,
  },
  ...{
    answerParent,
    inherit,
    unwatch,
    linked: thenLook(linked),
    heard: thenLook(heard),
    traffic: thenLook(noteTraffic),
  },
  ...{ announce, filterBox, recall, retire, saveIfFile, takesDrop },
  ...{ survey, bringUp, drawNumbers },
  ...{ pinpointAll, pinpointFrame, prove, record },
  reveal: async (errand) => {
    const outcome = await until(errand, () => revealStep(errand));
    return errand.explain ? explained(errand, outcome) : outcome;
  },
  explain: (errand) => until(errand, () => done(explainProbe(errand.probe))),
  element: elementWithId,
  rootOf: (/** @type {Node} */ node) => addRoot(node.getRootNode()),
  title: () => done(document.title),
  wiped: () => done(wipedFields()),
  forgetFields: (onlyFocused) => clearFilled((onlyFocused && focusedElement()) || undefined),
  drawn: nextFrame,

  /** Starts watches for a gesture that sends this document no event. */
  async arm(/** @type {Arming} */ { ticket, arm }) {
    await stage(ticket, arm);
    start(arm);
    return done();
  },
  /** Lets in a gesture that has no event to check, if its element is still the one meant. */
  admit({ ticket }) {
    const guard = guardOf(ticket);
    if (guard && isStillMeant(guard)) admit(guard);
    return done(guard?.phase === 'landed');
  },
  async setValue(errand) {
    const outcome = setValue(errand);
    if (outcome.is !== 'done' || outcome.value === null) return outcome;
    return settle({ ...errand, wanted: outcome.value });
  },
  callOff(/** @type {Arming} */ { ticket, arm }) {
    stopWaiting(ticket);
    standDown(ticket);
    unstage(arm.map(({ id }) => id));
  },
};

/**
 * Lets the page react to the input, reads the control back, and has a look.
 * @param {Arming & {timeout: number, wanted: string | null}} errand
 */
async function settle(errand) {
  const { ticket, wanted } = errand;
  const guard = guardOf(ticket);
  const landed = !guard || (guard.phase !== 'aimed' && guard.phase !== 'swallowed');
  if (wanted === null || !landed) standDown(ticket);
  await pause();
  const outcome = wanted !== null && landed ? await readBack({ ...errand, wanted }) : done();
  standDown(ticket);
  if (!landed) return outcome;
  forget();
  start(errand.arm);
  if (errand.arm.length && framesIn(document).length) await framesCaughtUp(ticket);
  look();
  return outcome;
}

/**
 * @template News
 * @param {(news: News) => void} take
 */
function thenLook(take) {
  return (/** @type {News} */ news) => {
    take(news);
    look();
  };
}

/** @param {unknown} root */
function addRoot(root) {
  if (root instanceof ShadowRoot && noteRoot(root)) observeRoot(root);
}

/** A picture, a PDF or plain text that the browser shows as a page is asked for again, as a download. */
function saveIfFile() {
  if (/html/.test(document.contentType)) return;
  const link = document.createElementNS('http://www.w3.org/1999/xhtml', 'a');
  Object.assign(link, { href: location.href, download: '' }).click();
}

/**
 * The host asks for this again where the scripts outlive a navigation: in a document that comes back from the
 * back/forward cache, and in one that takes over the window of a pop-up's or frame's first, empty document.
 */
function announce() {
  // Chromium gives a new document few of the events that its window was listening for.
  for (const [type, listener] of Object.entries(LISTENERS)) {
    removeEventListener(type, listener, true);
    addEventListener(type, listener, true);
  }
  startOver();
  unwatch();
  dropLinks();
  forgetAnswers();
  clearFilled();
  tell('hello', { document: DOCUMENT_ID });
  whenReady(() => {
    look();
    tell('ready');
  });
}

// `main-world.js` hands over each new shadow root, closed ones too, by putting a node of its own into it.
/** @type {EventTarget | null} */
let carrier = null;
/** @type {Record<string, (event: Event) => void>} */
const LISTENERS = {
  'rutter:carrier': (event) => (carrier = /** @type {FocusEvent} */ (event).relatedTarget),
  'rutter:root': () => addRoot(carrier instanceof Node && carrier.parentNode),
  'rutter:sentinel': (event) => noteSentinel(event.composedPath()[0]),
  // A frame that had no size could not answer.
  resize: changed,
  ...INPUT_LISTENERS,
};

Object.assign(globalThis, {
  /**
   * @param {string} command
   * @param {unknown} errand
   */
  rutter(command, errand) {
    forget();
    if (command !== 'heard' && command !== 'traffic') grantCredit();
    return COMMANDS[command](errand);
  },
});
announce();
