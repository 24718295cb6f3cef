// Follows a person: it tells the host each thing that they do, and what the document shows in between.

import { controlFor, FIELDS, heldBy, isChecked, isMasked } from './controls.js';
import { framesIn, withoutFrames } from './frames.js';
import { IS_TOP, pause, tell } from './host.js';
import { otherNameOf } from './labels.js';
import { isReady } from './loading.js';
import { addViewer, done, look, until } from './looks.js';
import { forget, styleOf } from './memo.js';
import { nameOf, squeeze } from './name.js';
import { pinpoint, wording } from './pinpoint.js';
import { CONTROLS } from './role.js';
import { visibleText } from './text.js';
import { closest, elementAt, encloses, focusedElement, lineageOf, select, shadowOf } from './tree.js';
import { isVisible } from './visibility.js';

/**
 * One thing that the person does. When it turns out to be another, it is told again under the same serial.
 * @typedef {object} Move
 * @property {number} serial
 * @property {Element} element
 * @property {string} name
 * @property {Locator | null} locator
 * @property {boolean} proven Whether the frames have said that they hold no other match.
 * @property {{does: string, text?: string, secrecy?: string | null, inert?: boolean}} [deed]
 */

const SECRET_NAMES =
  /pass(word|code|phrase)|secret|token|\b(pin|cvv|cvc|otp|ssn)\b|card.?number|security.?code|api.?key/i;
const MOST_LINES = 2000;
/** The pixels that a pointer may slip during a click. */
const SLIP = 8;

let movesBegun = 0;
/** @type {Move | null} */
let lastMove = null;
/** @type {{move: Move, does: string, at: Point} | null} */
let pressing = null;
/** The key that is down, if it may yet make a click. @type {string | null} */
let activeKey = null;
let choosingFile = false;
let lastView = '';
/** A password stays one when the page shows its text. @type {WeakSet<Element>} */
const onceMasked = new WeakSet();

/** @type {Record<string, (event: any) => void>} */
const RECORDED = {
  ...{ pointerdown: notePress, mousedown: noteSecondPress, pointerup: noteRelease, drop: noteDrag },
  ...{ pointercancel: () => (pressing = null), keydown: noteKey, click: noteKeyClick, input: noteEdit },
};

/** It is called again for each document that takes over this window, and has lost its listeners. */
export function record() {
  for (const type of Object.keys(RECORDED)) {
    removeEventListener(type, noteEvent, true);
    addEventListener(type, noteEvent, true);
  }
  lastView = '';
  addViewer(tellView);
  look();
}

/** @param {Event} event */
async function noteEvent(event) {
  forget();
  // A button often opens the chooser by clicking a hidden input for the person.
  choosingFile ||= event.type === 'click' && sourceOf(event).matches('[type=file]');
  try {
    if (event.isTrusted) await RECORDED[event.type](event);
  } catch {
    // A step with no target fails the workflow, where a gap would let it run on.
    tell('witness', { step: { serial: ++movesBegun, origin } });
  }
}

/** What a press changes belongs to its move, which is told only on release. */
function tellView() {
  if (pressing || !isReady() || !document.body) return;
  select(document, '[type=password]').forEach((field) => onceMasked.add(field));
  const shown = (/** @type {string} */ selector) => select(document, selector).filter(isVisible);
  const lines = (/** @type {Element} */ element) => visibleText(element).split('\n').slice(0, MOST_LINES);
  const texts = (/** @type {string[]} */ all) => all.flatMap(wording).flat();
  const view = {
    url: location.href,
    top: IS_TOP,
    headings: texts(['h1', 'h2,h3,h4,[role=heading]'].flatMap(shown).map((each) => nameOf(each))),
    notices: texts(shown('[role=status],[role=alert]').flatMap(lines)),
    lines: texts(lines(document.body)),
  };
  const json = JSON.stringify(view);
  if (json !== lastView) tell('witness', { view });
  lastView = json;
}

/**
 * Pinpoints the element before the page can react.
 * @param {Element} element
 * @returns {Move}
 */
function beginMove(element) {
  const label = element.matches(FIELDS) ? otherNameOf(element) : visibleText(element);
  const name = squeeze(nameOf(element) || label || element.getAttribute('name') || '').slice(0, 200);
  const locator = withoutFrames(() => pinpoint(element));
  /** @type {Move} */
  const move = { serial: ++movesBegun, element, name, locator, proven: !framesIn(document).length };
  if (!move.proven) proveMove(move);
  return move;
}

/** @param {Move} move */
async function proveMove(move) {
  // The page's own reaction may take the element away, and the first locator then has to do.
  const outcome = await until({ ticket: 0, timeout: 3000 }, () => done(pinpoint(move.element)));
  if (outcome.is !== 'done' || !outcome.value) return;
  Object.assign(move, { locator: outcome.value, proven: true });
  if (move.deed) tellMove(move);
}

/**
 * @param {Move} move
 * @param {Move['deed']} deed
 */
function make(move, deed) {
  // One that was replaced must not speak again.
  if (lastMove?.serial === move.serial) lastMove.deed = undefined;
  lastMove = Object.assign(move, { deed });
  tellMove(move);
}

/** @param {Move} move */
function tellMove({ serial, name, locator, proven, deed }) {
  tell('witness', { step: { serial, name, locator, proven, origin, ...deed } });
}

/** @param {Event} event */
function sourceOf(event) {
  const [source] = event.composedPath();
  if (!(source instanceof Element)) return document.documentElement;
  // A closed shadow root passes its host off as the source.
  return (shadowOf(source) && focusedElement()) || source;
}

/** @param {PointerEvent} event */
function notePress(event) {
  [pressing, activeKey, choosingFile] = [null, null, false];
  tellView();
  const hit = elementAt(event);
  if (!hit || hit.matches('html,body') || closest(hit, 'select') || event.button === 1) return;
  // An icon has only its markup to go by, and what it is drawn in may have more.
  const pointing = lineageOf(hit).filter((each) => styleOf(each).cursor === 'pointer');
  const element =
    closest(hit, `${CONTROLS},[contenteditable]`) ?? (visibleText(hit) ? hit : (pointing.at(-1) ?? hit));
  pressing = {
    move: beginMove(element),
    does: event.button ? 'rightClick' : 'click',
    at: { x: event.x, y: event.y },
  };
}

/** @param {MouseEvent} event */
function noteSecondPress(event) {
  if (event.detail !== 2 || pressing?.does !== 'click' || lastMove?.deed?.does !== 'click') return;
  if (lastMove.element !== pressing.move.element || lastMove.element.matches(FIELDS)) return;
  pressing = { ...pressing, move: lastMove, does: 'doubleClick' };
}

/** @param {PointerEvent} event */
function noteRelease(event) {
  if (!pressing) return;
  const { move, does, at } = pressing;
  pressing = null;
  const { element } = move;
  if (Math.hypot(event.x - at.x, event.y - at.y) <= SLIP || encloses(element, elementAt(event))) {
    const inert =
      element.isConnected && !closest(element, `${CONTROLS},label`) && styleOf(element).cursor !== 'pointer';
    make(move, { does, inert });
  } else if (getSelection()?.isCollapsed && !element.matches(FIELDS)) make(move, { does: 'drag' });
}

/** @param {DragEvent} event */
function noteDrag(event) {
  make(beginMove(sourceOf(event)), { does: 'drag' });
}

/** @param {KeyboardEvent} event */
async function noteKey(event) {
  const { key } = event;
  const element = focusedElement() ?? document.body;
  const isField =
    element.matches(FIELDS) && !element.matches('select,[type=checkbox],[type=radio],[type=file]');
  activeKey = key === 'Enter' || (key === ' ' && !isField) ? key : null;
  const picks =
    /^Arrow(Up|Down)$/.test(key) &&
    isField &&
    element.matches('[role=combobox],[role=listbox],[aria-autocomplete]');
  if (event.isComposing || !(activeKey || picks || key === 'Escape')) return;
  tellView();
  const isNative = element.matches('a[href],button,summary,input,select');
  if (activeKey && !isField && (isNative || !element.matches(CONTROLS))) return;

  const modifiers = ['Control', 'Meta', 'Alt', 'Shift'].filter((name) => event.getModifierState(name));
  const move = beginMove(element);
  if (activeKey && !isField) return make(move, { does: 'click' });
  if (key === 'Enter' && element.matches('textarea,[contenteditable]') && !event.ctrlKey && !event.metaKey) {
    // It is a line break, unless the page takes it for "send" and empties the field.
    const before = heldBy(element);
    await pause(50);
    forget();
    if (!before || heldBy(element)) return;
  }
  // `Press` goes to whatever has the focus.
  if (isField && lastMove?.element !== element) make({ ...move, serial: ++movesBegun }, { does: 'click' });
  make(move, { does: 'press', text: [...modifiers, key].join('+') });
}

/**
 * Enter in a form's field clicks its submit button, which says more than the key does.
 * @param {MouseEvent} event
 */
function noteKeyClick(event) {
  if (!activeKey || event.detail) return;
  const move = beginMove(sourceOf(event));
  const pressed =
    lastMove?.deed?.text === 'Enter' &&
    lastMove.deed.does === 'press' &&
    lastMove.element === focusedElement() &&
    lastMove;
  activeKey = null;
  if (move.locator || !pressed)
    make(Object.assign(move, pressed && { serial: pressed.serial }), { does: 'click' });
}

/** @param {Event} event */
function noteEdit(event) {
  const field = sourceOf(event);
  const deed = deedOf(field);
  // The click that led into the field, or the edit before this one, is part of the same move.
  const last = lastMove?.deed && lastMove;
  const goesOn = last && (last.deed?.does === 'click' || last.deed?.does === deed.does);
  const earlier =
    goesOn &&
    (controlFor(last.element, FIELDS) === field || (deed.does === 'upload' && choosingFile)) &&
    last;
  const move = earlier && earlier.element === field ? earlier : beginMove(field);
  if (earlier && !move.locator) return;
  make(Object.assign(move, earlier && { serial: earlier.serial }), deed);
}

/**
 * @param {Element} field
 * @returns {NonNullable<Move['deed']>}
 */
function deedOf(field) {
  if (field.matches('[type=checkbox],[type=radio]')) return { does: isChecked(field) ? 'check' : 'uncheck' };
  if (field instanceof HTMLSelectElement) return { does: 'select', text: field.selectedOptions[0]?.label };
  if (field instanceof HTMLInputElement && field.files) return { does: 'upload', text: field.files[0]?.name };
  const purpose = field.getAttribute('autocomplete') ?? '';
  const names = [nameOf(field), otherNameOf(field), field.getAttribute('name')].join(' ');
  const isCard = /cc-(number|csc)/.test(purpose) || /\b(cvv|cvc|card)\b/i.test(names);
  const isLogin = isMasked(field) || onceMasked.has(field) || /password|one-time-code/.test(purpose);
  const isSecret = isLogin || /cc-(number|csc)/.test(purpose) || SECRET_NAMES.test(names);
  const secrecy = isSecret ? (isLogin && !isCard ? 'login' : 'other') : null;
  return { does: 'fill', text: heldBy(field) ?? visibleText(field), secrecy };
}
