// Form controls: what they are called, what they hold, and whether they can be used.

import { styleOf } from './memo.js';
import { labelsOf, labelTexts, nameOf, placeholderOf } from './name.js';
import { CONTROLS, isEditingHost, roleOf } from './role.js';
import { visibleText } from './text.js';
import { closest, parentOf, referencedBy, select } from './tree.js';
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
 * What a field may be called besides its accessible name, best first.
 * @param {Element} field
 */
export function otherNamesOf(field) {
  const labels = [...labelTexts(field), ...labelTexts(field, referencedBy(field, 'aria-labelledby'))];
  const stray = labels.length || field.hasAttribute('aria-label') ? null : strayLabelOf(field);
  return [[...labels, ...(stray ? labelTexts(field, [stray]) : [])], [placeholderOf(field)]];
}

/**
 * A `label` that HTML ties to nothing, though it plainly belongs to this field: it names an editor in its
 * `for`, stands right before the field, or shares a box with no other field.
 * @param {Element} field
 */
export function strayLabelOf(field) {
  const isStray = (/** @type {Element | null} */ label) =>
    label instanceof HTMLLabelElement && !label.control;
  const id = field.getAttribute('id');
  const root = /** @type {ParentNode} */ (field.getRootNode());
  const pointing = id && !('labels' in field) && root.querySelector(`label[for="${CSS.escape(id)}"]`);
  if (pointing) return pointing;
  if (!field.matches('[type=checkbox],[type=radio]') && isStray(field.previousElementSibling)) {
    return field.previousElementSibling;
  }
  let box = field.parentElement;
  for (let depth = 0; box && depth < 2 && box.childElementCount < 8; depth++, box = box.parentElement) {
    const labels = box.querySelectorAll('label');
    if (labels.length)
      return labels.length === 1 && isStray(labels[0]) && box.querySelectorAll(FIELDS).length === 1
        ? labels[0]
        : null;
  }
  return null;
}

/**
 * Whether the element is one that pages hide and draw anew, and its stand-in can be seen.
 * @param {Element} element
 */
export function isRestyled(element) {
  if (!element.matches('input[type=file],input[type=checkbox],input[type=radio],select')) return false;
  if (labelsOf(element).some(isVisible)) return true;
  const parent = parentOf(element);
  if (!parent) return false;
  if (element.matches('[type=file]')) return sightOf(parent) !== SIGHT.hidden || parent === document.body;
  return (
    element.checkVisibility({ visibilityProperty: true }) && isVisible(parent) && !labelsOf(element).length
  );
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
  if (element instanceof HTMLInputElement) return element.indeterminate ? null : element.checked;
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
      nameOf(field) ||
        otherNamesOf(field).flat().find(Boolean) ||
        field.getAttribute('name') ||
        roleOf(field),
      isMasked(field) ? '' : (heldBy(field) ?? ''),
    ]);
}

/**
 * Whether the field shows dots in place of its text.
 * @param {Element} field
 */
export function isMasked(field) {
  return (
    field.matches('[type=password]') || styleOf(field).getPropertyValue('-webkit-text-security') !== 'none'
  );
}
