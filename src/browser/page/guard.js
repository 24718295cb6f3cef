// The anchor check. The page can change between aiming and the arrival of the input, so each event is
// checked as it arrives, ahead of the page's own listeners, and swallowed if it would go astray.

import { FIELDS, isEnabled } from './controls.js';
import { ROWS } from './details.js';
import { clearFilled, wipedFields } from './filled.js';
import { findNear } from './find.js';
import { framesIn } from './frames.js';
import { tell } from './host.js';
import { addViewer, changeCount, done, removeViewer } from './looks.js';
import { forget } from './memo.js';
import { nameOf } from './name.js';
import { noteInput } from './overlay.js';
import { isHitOn } from './reach.js';
import { CONTROLS, roleOf } from './role.js';
import { closest, elementAt, encloses, focusedElement } from './tree.js';
import { centreOf, isVisible, partInView } from './visibility.js';
import { start } from './watches.js';

/**
 * @typedef {object} Guard
 * @property {AimErrand} errand
 * @property {Element} matched What the locator found.
 * @property {Element} element What gets the input: the same, its control, or that control's label.
 * @property {{role: string, name: string, row: string}} anchor
 * @property {boolean} findable Whether the locator finds it without asking other frames.
 * @property {number} changes
 * @property {'aimed' | 'pressed' | 'slipped' | 'landed' | 'swallowed'} phase
 * @property {number} keys How many keys and insertions were let through.
 * @property {boolean} [intactAtBlur] It was still under the pointer when the press took the focus from a field.
 * @property {boolean} [keptAtBlur] The filled fields still had their values then.
 * @property {Element | null} [owed] The element that a press began on, and whose click went astray.
 */

/** @type {Guard | null} */
let guard = null;
let swallowingPress = false;
let swallowingKey = false;
let clicked = false;

export function hadClick() {
  return clicked;
}

/** Keeps the mutation observer on, so that `changeCount` can be trusted. */
function countChanges() {}

/**
 * @param {AimErrand} errand
 * @param {Element} matched
 * @param {Element} element
 */
export function standGuard(errand, matched, element) {
  // `document.open` drops all listeners.
  for (const [type, listener] of Object.entries(INPUT_LISTENERS)) addEventListener(type, listener, true);
  addViewer(countChanges);
  const findable =
    errand.intent !== 'press' && (!framesIn(document).length || findNear(errand.locator).includes(matched));
  guard = {
    errand,
    matched,
    element,
    anchor: anchorOf(matched),
    findable,
    changes: changeCount(),
    phase: 'aimed',
    keys: 0,
  };
}

/** @param {number} ticket */
export function guardOf(ticket) {
  return guard?.errand.ticket === ticket ? guard : null;
}

/**
 * Ends the guard, and gives a press that lost its click the one that it is owed.
 * @param {number} ticket
 */
export function standDown(ticket) {
  const ended = guardOf(ticket);
  if (!ended) return;
  guard = null;
  removeViewer(countChanges);
  ended.owed?.dispatchEvent(
    new PointerEvent('click', { bubbles: true, cancelable: true, composed: true, view: window }),
  );
}

/** How the page last heard of the pointer. @type {MouseEvent | null} */
let pointerNews = null;

/** @param {Event} event */
function onHover(event) {
  if (event.isTrusted && event instanceof MouseEvent) pointerNews = event;
}

/**
 * Where the pointer rests, if the element's list has opened under it since it last moved. A menu may ignore
 * that until the pointer stirs, and would then pick the item that was under it over the one that it jumped to.
 * @param {Element} element
 * @returns {Point | null}
 */
export function restingPointIn(element) {
  if (pointerNews?.type !== 'mouseover') return null;
  const point = { x: pointerNews.clientX, y: pointerNews.clientY };
  const list = closest(element, 'ul,[role=listbox],[role=menu]');
  return list && encloses(list, elementAt(point)) ? point : null;
}

/** @type {Event | null} */
let draggedOver = null;

/** @param {Event} event */
function onDragOver(event) {
  draggedOver = event;
}

/** Whether the page has said yes to what was last dragged over it. */
export function takesDrop() {
  const event = draggedOver;
  draggedOver = null;
  const editable = event?.target instanceof Element && event.target.matches(':read-write');
  return done(editable || Boolean(event?.defaultPrevented));
}

/** These are added before the page's scripts run, and so come before their listeners. */
export const INPUT_LISTENERS = {
  ...{ pointerdown: onPointer, mousedown: onPointer, pointerup: onPointer, mouseup: onPointer },
  ...{ click: onPointer, auxclick: onPointer, dblclick: onPointer, contextmenu: onPointer },
  ...{ keydown: onKey, keyup: onKey, beforeinput: onKey, change: onLeavingField, blur: onLeavingField },
  ...{ mouseover: onHover, mousemove: onHover, dragover: onDragOver },
};

/**
 * Whether the element is still the one that was aimed at, and ready.
 * @param {Guard} guard
 */
export function isStillMeant({ errand, matched, element, anchor, findable, changes }) {
  forget();
  if (!element.isConnected || (errand.refill && wipedFields().length)) return false;
  if (changes === changeCount()) return true;
  const now = anchorOf(matched);
  // Tooltip scripts take the `title` away on hover, and with it the name.
  const untitled = !now.name && anchor.name !== '';
  if (now.role !== anchor.role || (now.name !== anchor.name && !untitled && errand.swallowed < 2))
    return false;
  // A row with a clock in it is never the same twice.
  if (now.row !== anchor.row && errand.swallowed < 2) return false;
  return isEnabled(element) && (!findable || untitled || findNear(errand.locator).includes(matched));
}

/**
 * The input is going in: the watches start, and the host hears of it even if the page now navigates.
 * @param {Guard} guard
 */
export function admit(guard) {
  const { errand, element } = guard;
  guard.phase = 'landed';
  clicked ||= errand.intent === 'click';
  tell('input', { ticket: errand.ticket, landed: true });
  noteInput(element, errand.locator.by === 'element');
  start(errand.arm);
}

/** @param {Guard} guard */
function refuse(guard) {
  guard.phase = 'swallowed';
  tell('input', { ticket: guard.errand.ticket, landed: false });
}

/** @param {Element} element */
function anchorOf(element) {
  const row = closest(element, ROWS)?.textContent ?? '';
  return { role: roleOf(element), name: nameOf(element), row };
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Event} event */
function onPointer(event) {
  if (!event.isTrusted || !(event instanceof MouseEvent)) return;
  if (event.type === 'pointerdown') swallowingPress = guard ? !admitsPress(guard, event) : UNATTENDED;
  // Enter on a button makes a click too, which no press came before.
  const byPointer = event.detail > 0 || !/click|menu/.test(event.type) || event.button > 0;
  if (swallowingPress && byPointer) return swallow(event);
  if (event.type === 'pointerup' && guard?.phase === 'pressed') checkRelease(guard, event);
  if (guard?.phase === 'slipped' || (guard?.phase === 'swallowed' && byPointer)) {
    // The page still learns that the button is up, unless that would work another control.
    const control = closest(elementAt(event), CONTROLS);
    if (event.type.endsWith('click') || (control && !encloses(control, guard.element))) swallow(event);
  }
}

/**
 * @param {Guard} guard
 * @param {MouseEvent} event
 */
function admitsPress(guard, event) {
  forget();
  const hit = elementAt(event);
  // The second press of a double click, after the first may have drawn the element anew.
  if (guard.phase === 'landed')
    return isHitOn(successorOf(guard) ?? guard.element, hit) || encloses(guard.element, hit);
  if (guard.phase !== 'aimed') return false;
  // Some pages draw the element anew whenever the pointer moves.
  const twin = !guard.element.isConnected && successorOf(guard);
  if (twin) guard.matched = guard.element = twin;
  if (!isHitOn(guard.element, hit) || !isStillMeant(guard)) {
    refuse(guard);
    return false;
  }
  admit(guard);
  if (guard.errand.intent !== 'grab' && guard.errand.intent !== 'rightClick') guard.phase = 'pressed';
  guard.changes = changeCount();
  return true;
}

/**
 * A press can itself move or replace its element, and the click would then go to whatever is there now.
 * @param {Guard} guard
 * @param {MouseEvent} event
 */
function checkRelease(guard, event) {
  forget();
  const meant = guard.changes === changeCount() ? guard.element : successorOf(guard);
  if (guard.keptAtBlur && wipedFields().length) {
    // The field has dropped or changed its text on being left, so the click would send the wrong thing.
    return refuse(guard);
  } else if (meant === guard.element && isHitOn(meant, elementAt(event))) {
    guard.phase = 'landed';
  } else if (!meant || (guard.changes !== changeCount() && !isWithinReach(meant))) {
    // The press has opened a menu over it, or taken it away: it has had its effect.
    guard.phase = 'slipped';
  } else if (guard.intactAtBlur) {
    // It was leaving the field that did it, as when a validation message comes or goes. Nothing has been
    // clicked, and the next try leaves no field.
    return refuse(guard);
  } else {
    // To press again could act twice, if the element acts on the press.
    Object.assign(guard, { phase: 'slipped', owed: meant });
  }
  if (guard.errand.refill && /[cC]lick/.test(guard.errand.intent)) clearFilled();
}

/**
 * The element that now stands for the one aimed at: its twin if the page has drawn it anew, else itself.
 * @param {Guard} guard
 */
export function successorOf({ errand, matched, element, anchor, findable }) {
  const [twin, ...others] = findable && matched === element ? findNear(errand.locator) : [];
  if (twin && twin !== matched && !others.length) {
    const { role, name, row } = anchorOf(twin);
    const byPlace = JSON.stringify(errand.locator).includes('"by":"nth"');
    if (role === anchor.role && name === anchor.name && (!byPlace || row === anchor.row)) return twin;
  }
  return element.isConnected ? element : null;
}

/** @param {Element} element */
function isWithinReach(element) {
  const part = isVisible(element) && isEnabled(element) ? partInView(element) : undefined;
  return part === null || (part !== undefined && isHitOn(element, elementAt(centreOf(part))));
}

/** @param {Event} event */
function onLeavingField(event) {
  if (guard?.phase !== 'pressed' || guard.intactAtBlur !== undefined) return;
  const [field] = event.composedPath();
  if (!(field instanceof Element && field.matches(FIELDS))) return;
  guard.intactAtBlur = guard.changes === changeCount();
  forget();
  // A search box may well empty itself when one of its results is pressed.
  const sends =
    guard.errand.refill && guard.anchor.role === 'button' && !field.matches('[type=search],[role=searchbox]');
  guard.keptAtBlur = sends && !wipedFields().length;
}

/** @param {Event} event */
function onKey(event) {
  if (!event.isTrusted) return;
  if (event.type === 'keydown') swallowingKey = guard ? !admitsKey(guard) : UNATTENDED;
  // Text that goes into an editor in one piece comes with no key.
  else if (event.type === 'beforeinput' && event instanceof InputEvent && event.inputType === 'insertText') {
    if (!guard || guard.errand.intent === 'fill') swallowingKey = guard ? !admitsKey(guard) : UNATTENDED;
  } else if (event.type === 'beforeinput') return;
  if (swallowingKey) swallow(event);
}

/** @param {Guard} guard */
function admitsKey(guard) {
  forget();
  const isPress = guard.errand.intent === 'press';
  if (guard.phase === 'swallowed') return false;
  // The rest of a chord follows its first key.
  if (isPress && guard.phase === 'landed') return true;
  const inPlace = encloses(guard.element, focusedElement() ?? document.documentElement);
  if (guard.phase === 'aimed') {
    if (inPlace && !(guard.errand.refill && wipedFields().length)) admit(guard);
    else refuse(guard);
  }
  if (inPlace && guard.phase === 'landed') guard.keys++;
  return inPlace && guard.phase === 'landed';
}
