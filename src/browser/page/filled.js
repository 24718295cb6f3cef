// The fields that were filled since the last click, in case the page wipes them before the next.

import { CHECKABLES, controlFor, FIELDS, heldBy, isEnabled, isReadOnly, isRestyled } from './controls.js';
import { findNear } from './find.js';
import { nameOf } from './name.js';
import { showsWords } from './text.js';
import { isVisible } from './visibility.js';
import { needleOf } from './words.js';

/**
 * @typedef {object} Filled
 * @property {number} ticket The gesture that filled it.
 * @property {Locator} locator
 * @property {Element} field
 * @property {string} name
 * @property {string | null} before
 * @property {string} after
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
  // One radio button unchecks another, and "select all" changes many boxes: that is no wiping.
  filled = filled.filter((each) => {
    const current = currentField(each);
    return current !== field && !(field.matches(CHECKABLES) && current?.matches(CHECKABLES) && isWiped(each));
  });
  if (after) filled.push({ ticket, locator, field, name: nameOf(field), before, after });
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
  if (field.isConnected) return field;
  const matches = findNear(locator);
  return matches.length === 1 ? controlFor(matches[0], FIELDS) : null;
}

/** @param {Filled} record */
function isWiped(record) {
  const field = currentField(record);
  const now = field && heldBy(field);
  if (!field || now === null || now === record.after) return false;
  const undone = !now || now === record.before || field.matches(CHECKABLES) || isCutShort(now, record.after);
  if (!undone || !isEnabled(field) || isReadOnly(field) || nameOf(field) !== record.name) return false;
  return (isVisible(field) || isRestyled(field)) && !becameAChip(field, record.after);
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
