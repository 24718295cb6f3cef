// All that this document shows, as a flat list for a planner's outline, and that list's numbers for a screenshot.

import {
  CHECKABLES,
  FIELDS,
  heldBy,
  isChecked,
  isEnabled,
  isField,
  isMasked,
  isReadOnly,
  isRestyled,
} from './controls.js';
import { framesIn } from './frames.js';
import { anchoredIdOf, elementWithId, idOf } from './ids.js';
import { otherNameOf } from './labels.js';
import { done } from './looks.js';
import { styleOf } from './memo.js';
import { isShutOff, topmost } from './modal.js';
import { nameOf, squeeze } from './name.js';
import { describeLayer } from './overlay.js';
import { CONTROLS, roleOf } from './role.js';
import { visibleText } from './text.js';
import { childrenOf, parentOf, select } from './tree.js';
import { isVisible, partInView } from './visibility.js';

/** Twice what an outline ever shows of one text, so that no secret is cut in two before it is masked. */
const LONGEST_TEXT = 3000;
const MOST_OPTIONS = 500;
/** So many boxes of one class in one parent are a list. */
const FEWEST_CARDS = 5;

const NOT_SURVEYED = 'script,style,noscript,template,head,svg,datalist,canvas,video,audio';
const LIST_ROWS = 'tr,li,article,[role=row],[role=listitem],[role=treeitem]';
const MARGINS = ['banner', 'contentinfo', 'navigation', 'complementary'];
const ANNOUNCING = ['heading', 'alert', 'status'];
const FLAGS = ['expanded', 'selected', 'invalid', 'current', 'required'];

/**
 * @typedef {{id: string, role: string, position: number, of: number}} SurveyRow
 * @typedef {{role: string, name: string, value?: string} & Record<string, unknown>} Described
 * @typedef {{row: SurveyRow | null, isMarginal: boolean, role: string, isMute: boolean}} Surroundings
 */

/** @param {{most: number}} errand */
export function survey({ most }) {
  /** @type {Described[]} */
  const items = [];
  /** The text since the last block or control. @type {{text: string, owner: Element, around: Surroundings} | null} */
  let run = null;

  const add = (
    /** @type {Element} */ element,
    /** @type {Surroundings} */ around,
    /** @type {Described} */ own,
  ) => {
    // A field's label and its value are often on the page as text too.
    const last = items.at(-1);
    if (own.role === 'text' && own.name === last?.value) return;
    if (last?.role === 'text' && own.role !== 'text' && own.name.replace(/[ *:]+$/, '') === last.name)
      items.pop();
    const depth = (element.getBoundingClientRect().top + scrollY) / innerHeight || 0;
    const { row, isMarginal } = around;
    items.push({ element: idOf(element), row, isMarginal, inView: !!partInView(element), depth, ...own });
  };
  const endRun = () => {
    const name = run && squeeze(run.text).replace(/^[| ]+|[| ]+$/g, '');
    if (run && name && /[\p{L}\p{N}]/u.test(name)) {
      add(run.owner, run.around, { role: run.around.role, name: name.slice(0, LONGEST_TEXT) });
    }
    run = null;
  };

  const visit = (/** @type {Element} */ element, /** @type {Surroundings} */ outer) => {
    const { display } = styleOf(element);
    if (element.matches(NOT_SURVEYED)) return;
    const isDrawn = element.checkVisibility() || display === 'contents';
    const control = describeControl(element);
    if (!isDrawn && !control) return;
    const role = roleOf(element);
    const isCell = display === 'table-cell' || role.endsWith('cell');
    const isBlock = !isCell && !/^(inline|contents)/.test(display);
    const around = {
      row: outer.row,
      isMarginal: outer.isMarginal || MARGINS.includes(role),
      role: ANNOUNCING.includes(role) ? role : outer.role,
      // A label's words are its control's name.
      isMute: outer.isMute || (element instanceof HTMLLabelElement && !!element.control),
    };
    if (isBlock || control || around.role !== outer.role) endRun();
    else if (run) run.text += isCell ? ' | ' : display === 'inline' && element.localName !== 'br' ? '' : ' ';
    if (control) add(element, around, control);
    if (control && !element.matches('[role=listbox],[role=radiogroup],[role=treeitem],div[role=combobox]'))
      return;

    const children = childrenOf(element);
    const rows = rowsAmong(children);
    const isShut = element instanceof HTMLDetailsElement && !element.open;
    for (const child of children) {
      if (items.length >= most) break;
      if (child instanceof Element) {
        const row = rows.get(child);
        visit(child, row && row.of >= (around.row?.of ?? 0) ? { ...around, row } : around);
      } else if (child instanceof Text && !around.isMute && !isShut && !control) {
        if (child.data.trim() ? isVisible(element) : run)
          (run ??= { text: '', owner: element, around }).text += child.data;
      }
    }
    if (isBlock || around.role !== outer.role) endRun();
  };

  const dialog = topmost('dialog:modal,[aria-modal=true]');
  const root = dialog ?? document.body ?? document.documentElement;
  if (root) visit(root, { row: null, isMarginal: false, role: 'text', isMute: false });
  endRun();
  const overlay = dialog && describeLayer(dialog);
  return done({
    url: location.href,
    title: document.title,
    items,
    dialog: overlay,
    isCut: items.length >= most,
  });
}

/**
 * Those of some siblings that are rows: by their markup, or because there are many that look alike.
 * @param {Node[]} siblings
 */
function rowsAmong(siblings) {
  /** @type {Map<Element, SurveyRow>} */
  const rows = new Map();
  const boxes = siblings.filter((node) => node instanceof Element);
  const kindOf = (/** @type {Element} */ box) => {
    if (box.matches(LIST_ROWS)) return 'row';
    const isCard =
      boxes.length >= FEWEST_CARDS && box.matches('div[class],a[class]') && !box.querySelector('label');
    return isCard ? box.getAttribute('class') : null;
  };
  for (const [kind, alike] of Map.groupBy(boxes, kindOf)) {
    if (kind === null || (kind !== 'row' && alike.length < FEWEST_CARDS)) continue;
    alike.forEach((box, position) => {
      rows.set(box, { id: idOf(box), role: kind === 'row' ? roleOf(box) : '', position, of: alike.length });
    });
  }
  return rows;
}

/**
 * `null` for what is no control or frame that a person could use.
 * @param {Element} element
 */
function describeControl(element) {
  if (element.matches('iframe,frame,object')) {
    return framesIn(document).includes(element)
      ? { role: 'frame', name: nameOf(element), kind: 'frame' }
      : null;
  }
  const isInput = element.matches(FIELDS) && isField(element) && !element.matches('output,[role=radiogroup]');
  const isMarked = isInput || element.matches(CONTROLS);
  if (!isMarked && !looksClickable(element)) return null;
  if (!(isVisible(element) && !isShutOff(element)) && !isRestyled(element)) return null;

  const kind = !isMarked ? 'pressable' : kindOfControl(element, isInput);
  const fallback = () => (isInput ? otherNameOf(element) : squeeze(visibleText(element)));
  const isSecret = isInput && isMasked(element);
  const held = (kind === 'typable' || kind === 'choosable') && (heldBy(element) ?? '');
  const states = [
    kind === 'checkable' && isChecked(element) && 'checked',
    !isEnabled(element) && 'disabled',
    isInput && isReadOnly(element) && 'readonly',
    isSecret && 'password',
    isSecret && held && 'filled',
    ...FLAGS.map((flag) => (element.getAttribute(`aria-${flag}`) ?? 'false') !== 'false' && flag),
    element.matches(':required') && 'required',
    element.matches(':user-invalid') && 'invalid',
  ];
  const options = element instanceof HTMLSelectElement ? [...element.options].slice(0, MOST_OPTIONS) : [];
  return {
    element: anchoredIdOf(element),
    role: (isMarked && roleOf(element)) || 'clickable',
    name: (nameOf(element) || fallback() || '').slice(0, LONGEST_TEXT),
    kind,
    value: isSecret || !held ? '' : held.slice(0, LONGEST_TEXT),
    states: [...new Set(states.filter(Boolean))],
    options: options.filter((option) => !option.disabled).map((option) => option.label),
  };
}

/**
 * @param {Element} element
 * @param {boolean} isInput
 */
function kindOfControl(element, isInput) {
  if (element.matches(CHECKABLES)) return 'checkable';
  if (!isInput || element.matches('[type=file]')) return 'pressable';
  const takesText = element.matches('input,textarea,[contenteditable],[role=textbox],[role=searchbox]');
  return takesText ? 'typable' : 'choosable';
}

/** @param {Element} element */
function looksClickable(element) {
  const parent = parentOf(element);
  const points = parent && styleOf(element).cursor === 'pointer' && styleOf(parent).cursor !== 'pointer';
  if (!(points || element.hasAttribute('onclick')) || element.matches('label,body')) return false;
  return (element.textContent ?? '').length < 200 && !select(element, `${CONTROLS},${FIELDS}`).length;
}

/** @type {HTMLCanvasElement | null} */
let numberSheet = null;
/** @type {Point | null} */
let scrolledFrom = null;

/**
 * Scrolls an element of this document to the middle of the view. With `null`, scrolls back to where it was at the first call.
 * @param {{element: string | null}} errand
 */
export function bringUp({ element }) {
  scrolledFrom ??= { x: scrollX, y: scrollY };
  if (element !== null) {
    elementWithId(element)?.scrollIntoView({ block: 'center', behavior: 'instant' });
  } else {
    scrollTo({ left: scrolledFrom.x, top: scrolledFrom.y, behavior: 'instant' });
    scrolledFrom = null;
  }
  return done();
}

/**
 * Draws each element's number on it. They are pixels, so no watch can take them for the page's text.
 * @param {{numbers: [string, number][]}} errand With none, the page shows as it was.
 */
export function drawNumbers({ numbers }) {
  numberSheet?.remove();
  numberSheet = numbers.length ? document.createElement('canvas') : null;
  const pen = numberSheet?.getContext?.('2d');
  if (!numberSheet || !pen) return done();
  Object.assign(numberSheet, { width: innerWidth, height: innerHeight, popover: 'manual' });
  numberSheet.style.cssText = 'all:initial;position:fixed;inset:0;pointer-events:none';
  Object.assign(pen, { font: 'bold 12px sans-serif', textBaseline: 'top', strokeStyle: '#c00' });
  for (const [id, number] of numbers) {
    const element = elementWithId(id);
    const box = element && partInView(element);
    if (!box) continue;
    const [text, top] = [String(number), Math.max(0, box.top - 13)];
    pen.strokeRect(box.left, box.top, box.width, box.height);
    pen.fillStyle = '#c00';
    pen.fillRect(box.left, top, pen.measureText(text).width + 4, 14);
    pen.fillStyle = '#fff';
    pen.fillText(text, box.left + 2, top + 1);
  }
  document.documentElement.append(numberSheet);
  numberSheet.showPopover();
  return done();
}
