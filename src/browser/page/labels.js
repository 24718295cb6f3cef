// What a person reads as a field's label, where the markup ties none to it.

import { FIELDS } from './controls.js';
import { perLook } from './memo.js';
import { labelsOf, labelTexts, placeholderOf, squeeze } from './name.js';
import { CONTROLS } from './role.js';
import { visibleText } from './text.js';
import { lineageOf, referencedBy } from './tree.js';
import { isVisible } from './visibility.js';

const BOXES = '[type=checkbox],[type=radio],[role=checkbox],[role=radio],[role=switch]';
const MAX_CAPTION = 80;

/**
 * What a field may be called besides its accessible name, best first.
 * @param {Element} field
 */
export function otherNamesOf(field) {
  const labels = [...labelTexts(field), ...labelTexts(field, referencedBy(field, 'aria-labelledby'))];
  const isNamed = labels.length > 0 || field.hasAttribute('aria-label');
  labels.push(...labelTexts(field, labelsOf(field).length ? [] : borrowedLabels(field)));
  const stray = isNamed || labels.length ? null : strayLabelOf(field);
  if (stray) labels.push(...labelTexts(field, [stray]));
  return {
    labels,
    placeholder: placeholderOf(field),
    caption: isNamed || labels.length ? '' : captionOf(field),
  };
}

/**
 * The best of the other names.
 * @param {Element} field
 */
export function otherNameOf(field) {
  return Object.values(otherNamesOf(field)).flat().find(Boolean);
}

/**
 * The labels of the component that the element is part of, or of the hidden field that an editor stands in for.
 * @param {Element} element
 * @returns {Element[]}
 */
export function borrowedLabels(element) {
  for (const each of lineageOf(element).slice(0, 8)) {
    const hidden = each.previousElementSibling;
    if (hidden instanceof HTMLTextAreaElement && !isVisible(hidden) && !element.matches('input,select'))
      return labelsOf(hidden);
    const id = each.getAttribute('id');
    const pointing = id && labelsById(each.getRootNode()).get(id);
    if (pointing) return [pointing];
  }
  return [];
}

const labelsById = perLook((/** @type {Node} */ root) => {
  const labels = /** @type {ParentNode} */ (root).querySelectorAll('label[for]');
  return new Map([...labels].map((label) => [label.getAttribute('for'), label]));
});

/**
 * A `label` that HTML ties to nothing, though it stands right before the field or shares a box with no other.
 * @param {Element} field
 */
function strayLabelOf(field) {
  const isStray = (/** @type {Element | null} */ label) =>
    label instanceof HTMLLabelElement && !label.control;
  if (!field.matches(BOXES) && isStray(field.previousElementSibling)) return field.previousElementSibling;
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
 * The plain text right before a field, as in the cell to its left, or right after a checkbox.
 * @param {Element} field
 */
function captionOf(field) {
  const isBox = field.matches(BOXES);
  for (const each of lineageOf(field).slice(0, 4)) {
    const ways = /** @type {const} */ (['nextSibling', 'previousSibling']).slice(isBox ? 0 : 1);
    // The field at the start or end of a run shows on which side the captions are.
    const way = ways.find((side) => endsInText(each, side));
    const text = way && textOf(/** @type {Node} */ (neighbour(each, way)));
    if (text) return text.length <= MAX_CAPTION ? text : '';
    if (each.parentElement?.querySelectorAll(FIELDS).length !== 1) break;
  }
  return '';
}

/**
 * @param {Node} node
 * @param {'previousSibling' | 'nextSibling'} way
 */
function endsInText(node, way) {
  let last = neighbour(node, way);
  if (!last) return false;
  for (let next, steps = 0; steps < 100 && (next = neighbour(last, way)); steps++) {
    if (isOrHas(next, CONTROLS) && !isOrHas(next, FIELDS)) break;
    last = next;
  }
  return !(last instanceof Element && last.matches(FIELDS));
}

/**
 * The nearest sibling that shows words or holds a control.
 * @param {Node} node
 * @param {'previousSibling' | 'nextSibling'} way
 */
function neighbour(node, way) {
  for (let each = node[way]; each; each = each[way]) {
    if (each instanceof Element ? !each.checkVisibility() : !(each instanceof Text)) continue;
    if (isOrHas(each, `${FIELDS},${CONTROLS}`) || /[\p{L}\p{N}]/u.test(each.textContent ?? '')) return each;
  }
  return null;
}

/** @param {Node} node */
function textOf(node) {
  if (isOrHas(node, `${FIELDS},button,label[for],h1,h2`)) return '';
  return squeeze(node instanceof Element ? visibleText(node) : (node.textContent ?? ''));
}

/**
 * @param {Node} node
 * @param {string} selector
 */
function isOrHas(node, selector) {
  return node instanceof Element && (node.matches(selector) || node.querySelector(selector) !== null);
}
