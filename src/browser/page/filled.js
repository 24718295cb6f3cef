// The fields that were filled since the last click, in case the page wipes them before the next.

import { CHECKABLES, controlFor, FIELDS, heldBy, isEnabled, isReadOnly, isRestyled } from './controls.js';
import { findNear } from './find.js';
import { nameOf } from './name.js';
import { isAmount, isSameValue } from './readback.js';
import { showsWords } from './text.js';
import { focusedElement } from './tree.js';
import { isVisible } from './visibility.js';
import { fold, needleOf, wordsIn } from './words.js';

/**
 * @typedef {object} Filled
 * @property {number} ticket The gesture that filled it.
 * @property {Locator} locator
 * @property {Element | null} field
 * @property {string | null} name
 * @property {string | null} before
 * @property {string | null} after `null` for a secret that was filled into an earlier document.
 * @property {string} [seen] What the page has put in place of the text.
 * @property {string} [rewritten] What the page made of the text when it was filled in before.
 */

/** @type {Filled[]} */
let filled = [];

/**
 * @param {Errand} errand
 * @param {Element} field
 * @param {string | null} before
 */
export function noteFilled({ ticket, locator }, field, before) {
  const after = heldBy(field);
  const rewritten = filled.find((each) => each.ticket === ticket)?.seen;
  // One radio button unchecks another, and "select all" changes many boxes: that is no wiping.
  filled = filled.filter((each) => {
    const current = currentField(each);
    return current !== field && !(field.matches(CHECKABLES) && current?.matches(CHECKABLES) && isWiped(each));
  });
  if (after) filled.push({ ticket, locator, field, name: nameOf(field), before, after, rewritten });
}

/**
 * Takes over a field that was filled before the page loaded itself again.
 * @param {{ticket: number, locator: Locator, after: string | null}} earlier
 */
export function recall(earlier) {
  filled.push({ ...earlier, field: null, name: null, before: null });
}

/** A page may enable its button only once the last field is left. */
export function leaveFilledField() {
  const focused = focusedElement();
  if (focused instanceof HTMLElement && filled.some(({ field }) => field === focused))
    queueMicrotask(() => focused.blur());
}

/** The tickets of the gestures whose work the page has undone. */
export function wipedFields() {
  return filled.filter(isWiped).map(({ ticket }) => ticket);
}

/** @param {Element} [field] The one to forget, else all. */
export function clearFilled(field) {
  filled = filled.filter((each) => field && currentField(each) !== field);
}

/** @param {Filled} record */
function currentField({ field, locator }) {
  if (field?.isConnected) return field;
  const matches = findNear(locator);
  return matches.length === 1 ? controlFor(matches[0], FIELDS) : null;
}

/** @param {Filled} record */
function isWiped(record) {
  const field = currentField(record);
  const now = field && heldBy(field);
  const { before, after, name } = record;
  if (!field || now === null || now === after || now === record.rewritten || (after === null && now))
    return false;
  if (!isEnabled(field) || isReadOnly(field) || (name !== null && nameOf(field) !== name)) return false;
  if (!isVisible(field) && !isRestyled(field)) return false;
  if (after === null) return true;
  if (!now || now === before || field.matches(`select,${CHECKABLES}`) || isCutShort(now, after))
    return !becameAChip(field, after);
  return isOverwritten(record, now, after);
}

/**
 * Whether the field holds something unrelated. If it comes to the same words when filled again, they are the
 * page's way to spell the text. Another number never is.
 * @param {Filled} record
 * @param {string} now
 * @param {string} after
 */
function isOverwritten(record, now, after) {
  if (isSameValue(after, now)) return false;
  if ([now, after].every((text) => isAmount(fold(text)))) return true;
  if (wordsIn(fold(after)).some((word) => fold(now).includes(word))) return false;
  record.seen = now;
  return true;
}

/**
 * "12.50" to "12.5" and "word " to "word" are not.
 * @param {string} now
 * @param {string} after
 */
function isCutShort(now, after) {
  return after.startsWith(now) && now.trim() !== after.trim() && Number(now) !== Number(after);
}

/**
 * A field for tags or recipients empties itself, and shows the text beside it.
 * @param {Element} field
 * @param {string} text
 */
function becameAChip(field, text) {
  const box = field.parentElement?.parentElement;
  if (!field.matches('input:not([type=checkbox],[type=radio])') || !box) return false;
  const around =
    box.querySelectorAll(FIELDS).length === 1 && box !== document.body ? box : field.parentElement;
  return around !== null && around !== document.body && showsWords(around, needleOf([text]));
}
