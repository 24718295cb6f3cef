// Form controls: what they are called, what they hold, and whether they can be used.

import { otherNameOf } from './labels.js';
import { styleOf } from './memo.js';
import { isShutOff } from './modal.js';
import { labelsOf, nameOf } from './name.js';
import { CONTROLS, isEditingHost, roleOf } from './role.js';
import { visibleText } from './text.js';
import { closest, lineageOf, parentOf, select } from './tree.js';
import { isVisible, SIGHT, sightOf } from './visibility.js';

export const FIELDS =
  'input:not([type=hidden],[type=submit],[type=button],[type=reset],[type=image]),textarea,select,output,' +
  '[contenteditable],[role=textbox],[role=searchbox],[role=combobox],[role=listbox],[role=checkbox],' +
  '[role=radio],[role=radiogroup],[role=switch],[role=slider],[role=spinbutton],[aria-haspopup=listbox]';

/**
 * Of what `FIELDS` selects, the parts of an editor are no fields themselves.
 * @param {Element} element
 */
export function isField(element) {
  return !element.hasAttribute('contenteditable') || element.hasAttribute('role') || isEditingHost(element);
}

/**
 * Whether the element is one that pages hide and draw anew, and its stand-in can be seen.
 * @param {Element} element
 */
export function isRestyled(element) {
  const parent = parentOf(element);
  if (
    !parent ||
    !element.matches('input:is([type=file],[type=checkbox],[type=radio],[role=combobox]),select')
  )
    return false;
  if (element.matches('input[role=combobox]'))
    return (
      element.checkVisibility({ visibilityProperty: true }) &&
      faceOf(element) !== undefined &&
      !isShutOff(element)
    );
  if (labelsOf(element).some(isVisible)) return true;
  if (element.matches('[type=file]')) return sightOf(parent) !== SIGHT.hidden || parent === document.body;
  return (
    element.checkVisibility({ visibilityProperty: true }) && isVisible(parent) && !labelsOf(element).length
  );
}

/**
 * What is seen of a dropdown. One that cannot be typed into keeps a transparent `input` for the focus.
 * @param {Element} dropdown
 */
export function faceOf(dropdown) {
  return lineageOf(dropdown).slice(0, 3).find(isVisible);
}

/**
 * The control that a target stands for: itself, the one that it labels, or the only one inside it.
 * @param {Element} element
 * @param {string} selector
 */
export function controlFor(element, selector) {
  if (element.matches(selector)) return element;
  const label = closest(element, 'label');
  if (label instanceof HTMLLabelElement && label.control?.matches(selector)) return label.control;
  const inside = select(element, selector).filter((each) => isVisible(each) || isRestyled(each));
  return inside.length === 1 ? inside[0] : closest(element, selector);
}

/** @param {Element} element */
export function isEnabled(element) {
  const label = closest(element, 'label');
  const control = closest(element, CONTROLS) ?? (label instanceof HTMLLabelElement ? label.control : null);
  if ((control ?? element).matches(':disabled') || closest(element, '[inert]')) return false;
  return closest(element, '[aria-disabled]')?.getAttribute('aria-disabled') !== 'true';
}

/**
 * Links cannot be disabled, so pages give them a class and ignore their clicks.
 * @param {Element} element
 */
export function looksDisabled(element) {
  const marked = ':is(.disabled,.is-disabled)';
  return element.matches(`:is(${marked},li${marked} > *):not([aria-pressed],[aria-checked],input)`);
}

/** @param {Element} element */
export function isReadOnly(element) {
  return element.matches('input[readonly],textarea[readonly],[aria-readonly=true],[contenteditable=false]');
}

export const CHECKABLES =
  'input[type=checkbox],input[type=radio],[aria-checked],[aria-pressed],[role=checkbox],[role=switch],[role=radio]';

/**
 * `null` for a box that is neither on nor off.
 * @param {Element} element
 */
export function isChecked(element) {
  if (element instanceof HTMLInputElement && !element.matches('[role=switch][aria-checked]'))
    return element.indeterminate ? null : element.checked;
  const state = element.getAttribute('aria-checked') ?? element.getAttribute('aria-pressed');
  return state === 'mixed' ? null : state === 'true';
}

/**
 * What a control holds, as text. `null` if the element holds no value.
 * @param {Element} element
 */
export function heldBy(element) {
  if (element.matches(CHECKABLES)) return String(isChecked(element));
  if (element instanceof HTMLSelectElement) return visibleText(element);
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return element.value;
  const number = element.getAttribute('aria-valuenow');
  if (number !== null) return number;
  return element.matches(FIELDS) || isEditingHost(element) ? visibleText(element) : null;
}

/**
 * The labels and values of the form around an element, for a person to approve.
 * @param {Element} element
 * @returns {[string, string][]}
 */
export function formAround(element) {
  const owner =
    element instanceof HTMLButtonElement || element instanceof HTMLInputElement ? element.form : null;
  const form = owner ?? closest(element, 'form,dialog,[role=form],[role=dialog],tr,[role=row]') ?? document;
  return select(form, FIELDS)
    .filter((field) => isField(field) && (isVisible(field) || isRestyled(field)))
    .filter((field) => !field.matches('[type=radio]:not(:checked),[role=radiogroup]'))
    .slice(0, 100)
    .map((field) => [
      nameOf(field) || otherNameOf(field) || field.getAttribute('name') || roleOf(field),
      isMasked(field) ? '' : (heldBy(field) ?? ''),
    ]);
}

/** A field may cut or reformat a secret, which is then no longer recognised. @type {WeakSet<Element>} */
export const fieldsGivenSecrets = new WeakSet();

/**
 * Whether the field's text is not to be told: it shows dots in its place, or was given a secret.
 * @param {Element} field
 */
export function isMasked(field) {
  return (
    fieldsGivenSecrets.has(field) ||
    field.matches('[type=password]') ||
    styleOf(field).getPropertyValue('-webkit-text-security') !== 'none'
  );
}
