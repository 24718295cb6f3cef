// Putting values into controls, and reading them back.

import {
  CHECKABLES,
  controlFor,
  FIELDS,
  heldBy,
  isChecked,
  isEnabled,
  isMasked,
  isReadOnly,
} from './controls.js';
import { nativeOptions } from './dropdown.js';
import { quote } from './explain.js';
import { noteFilled } from './filled.js';
import { findNear } from './find.js';
import { admit, guardOf, isStillMeant } from './guard.js';
import { nextFrame, pause } from './host.js';
import { done, lookIn, until, waiting } from './looks.js';
import { forget } from './memo.js';
import { isSameValue, mismatch } from './readback.js';
import { encloses, focusedElement } from './tree.js';

/** The formats of the inputs that are set as a whole, not typed into. */
const FORMATS = new Map(
  Object.entries({
    date: '2031-12-24',
    time: '18:30',
    'datetime-local': '2031-12-24T18:30',
    month: '2031-12',
    week: '2031-W52',
    color: '#ff8800',
    range: '42',
  }),
);

/** What the field held before the gesture that is under way. @type {string | null} */
let heldBefore = null;
let keysCounted = 0;

/**
 * Gives the aimed-at field the focus, with its text selected. `null` if it is no longer the one meant.
 * @param {number} ticket
 */
function enterField(ticket) {
  const guard = guardOf(ticket);
  if (!guard || !isStillMeant(guard)) return null;
  const field = /** @type {HTMLElement} */ (guard.element);
  [heldBefore, keysCounted] = [heldBy(field), 0];
  field.focus({ preventScroll: true });
  forget();
  // The page may answer the focus by replacing or disabling the field, or by sending it elsewhere.
  const hasFocus =
    encloses(field, focusedElement()) ||
    (field.isContentEditable && encloses(focusedElement() ?? field, field));
  if (!field.isConnected || !isEnabled(field) || (!hasFocus && !field.matches('select,[type=file]')))
    return null;
  admit(guard);
  selectText(field);
  return field;
}

/** @param {Element} field */
function selectText(field) {
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.select();
  else if (field instanceof HTMLElement && field.isContentEditable) getSelection()?.selectAllChildren(field);
}

/**
 * Readies a field for the text or keys that the host will send.
 * @param {{ticket: number}} errand
 */
export async function enter({ ticket }) {
  const field = enterField(ticket);
  if (!field) return done();
  // Editors and masks place the caret a moment after the focus, and learn of a selection by an event.
  await pause();
  selectText(field);
  if (field.isContentEditable) await nextFrame();
  return done(heldBefore ?? '');
}

/**
 * Sets an `input`, a `textarea` or a `select` in one step, so the text cannot go anywhere else.
 * @param {{ticket: number, text: string, option: Pattern | null}} errand
 * @returns {Outcome}
 */
export function setValue({ ticket, text, option }) {
  const guard = guardOf(ticket);
  const aimed = guard?.element;
  if (guard && aimed instanceof HTMLElement && /check/.test(guard.errand.intent)) {
    if (!isStillMeant(guard)) return done();
    admit(guard);
    aimed.click();
    return done('');
  }
  const format = aimed instanceof HTMLInputElement && FORMATS.get(aimed.type);
  if (format && text && !isWellFormed(/** @type {HTMLInputElement} */ (aimed).type, text)) {
    return { is: 'failed', why: `the field takes a value like "${format}"` };
  }
  const field = enterField(ticket);
  if (field instanceof HTMLSelectElement) {
    const [chosen] = nativeOptions(field, option ?? []);
    if (!chosen) return { is: 'failed', why: 'the option went away when the list got the focus' };
    const same = chosen.selected;
    chosen.selected = true;
    if (!same) fireChange(field);
    return done(chosen.label);
  }
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return done();
  if (isReadOnly(field)) return { is: 'failed', why: 'the field is read-only' };
  const list = field instanceof HTMLInputElement && option ? field.list : null;
  const value = list ? (nativeOptions(list, option ?? [])[0]?.value ?? '') : text;
  if (format) {
    field.value = value;
    fireChange(field);
  } else if (value || field.value) {
    insert(field, value);
  }
  return done(value);
}

/**
 * @param {string} type
 * @param {string} text
 */
function isWellFormed(type, text) {
  if (type === 'range') return !Number.isNaN(Number(text));
  if (type === 'color') return /^#[\da-f]{6}$/i.test(text);
  return Object.assign(document.createElement('input'), { type, value: text }).value !== '';
}

/**
 * The editing command makes a trusted `input` event and obeys `maxlength`, as typing does. It leaves out
 * `beforeinput`, in which some masks do their work.
 * @param {Element} field
 * @param {string} data
 */
function insert(field, data) {
  const inputType = data ? 'insertText' : 'deleteContentBackward';
  const before = new InputEvent('beforeinput', {
    inputType,
    data: data || null,
    bubbles: true,
    cancelable: true,
    composed: true,
  });
  if (field.dispatchEvent(before) && focusedElement() === field)
    document.execCommand(data ? 'insertText' : 'delete', false, data);
  // Older pages check a field on this event, which the browser's own autofill sends too.
  field.dispatchEvent(new KeyboardEvent('keyup', { key: 'Unidentified', bubbles: true, composed: true }));
}

/** @param {Element} field */
function fireChange(field) {
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  field.dispatchEvent(new Event('change', { bubbles: true }));
}

/**
 * Between two keys: says how many have arrived, and keeps the focus where the next one belongs.
 * @param {{ticket: number, follow: boolean, last: boolean}} errand With `follow`, the key was to move the focus.
 */
export function nextKey({ ticket, follow, last }) {
  const guard = guardOf(ticket);
  if (!guard) return done();
  const focused = focusedElement();
  const arrived = guard.keys > keysCounted;
  keysCounted = guard.keys;
  if (arrived && follow && focused) guard.element = focused;
  if (!(arrived && last) && (!encloses(guard.element, focused) || !document.hasFocus())) {
    const { element } = guard;
    // The boxes of a one-time code or a card number pass the focus on as each is filled.
    const full =
      element instanceof HTMLInputElement &&
      element.maxLength > 0 &&
      element.value.length >= element.maxLength;
    const field = full && focused instanceof HTMLInputElement ? focused : workedControl(guard);
    if (!(field instanceof HTMLElement)) return done();
    guard.element = field;
    if (field !== focused || !document.hasFocus()) {
      field.focus({ preventScroll: true });
      getSelection()?.modify('move', 'forward', 'documentboundary');
    }
  }
  return done({ keys: guard.keys, value: heldBy(guard.element) });
}

/**
 * The control that got the input, or the one that the page has put in its place.
 * @param {import('./guard.js').Guard} guard
 */
function workedControl({ errand, matched, element }) {
  const selector = /check/.test(errand.intent) ? CHECKABLES : FIELDS;
  if (element.isConnected) return selector === FIELDS ? element : controlFor(matched, selector);
  const twins = findNear(errand.locator);
  return twins.length === 1 ? controlFor(twins[0], selector) : null;
}

/**
 * Waits until the control holds what it was given, and resolves to that.
 * @param {{ticket: number, timeout: number, wanted: string}} errand
 */
export async function readBack(errand) {
  const guard = guardOf(errand.ticket);
  if (!guard) return done();
  const { intent } = guard.errand;
  const step = () => {
    const field = workedControl(guard);
    // A ticked task may leave its list, and a complete code its form. Typing may run on into other boxes.
    if (
      !field ||
      (intent === 'type' && field !== controlFor(guard.matched, FIELDS) && guard.matched.isConnected)
    )
      return done();
    const held = heldBy(field);
    if (held === null) return done();
    const wrong = whatIsWrong(field, intent, errand.wanted, held);
    lookIn(20);
    if (wrong) return waiting(wrong);
    noteFilled(guard.errand, field, field.matches(CHECKABLES) ? null : heldBefore);
    return done(isMasked(field) ? null : held);
  };
  const outcome = await until(errand, step);
  return outcome.is === 'late' ? { ...outcome, is: /** @type {const} */ ('failed') } : outcome;
}

/**
 * @param {Element} field
 * @param {Intent} intent
 * @param {string} wanted
 * @param {string} held
 */
function whatIsWrong(field, intent, wanted, held) {
  if (intent === 'check' || intent === 'uncheck') {
    return isChecked(field) === (intent === 'check') ? null : `the click did not ${intent} it`;
  }
  if (field instanceof HTMLSelectElement) {
    return [...field.selectedOptions].some(({ label }) => label === wanted)
      ? null
      : `the page set it back to ${quote(held)}`;
  }
  if (field.matches('[type=range],[aria-valuenow]:not(input)')) {
    return Number(held) === Number(wanted) ? null : `it stopped at ${held}, the nearest value that it takes`;
  }
  const exact = isMasked(field) && field.matches('[type=password]');
  // An autocomplete may offer the rest of a word as a selection.
  const offered =
    field instanceof HTMLInputElement &&
    held.slice(0, field.selectionStart ?? 0) === wanted &&
    field.selectionEnd === held.length;
  return (exact ? held === wanted : offered || isSameValue(wanted, held)) ? null : mismatch(wanted, held);
}
