// What lies in the way of a target: where it begins and ends, what it says, and what can be pressed in it.

import { detailOf } from './details.js';
import { find, idOfMatch } from './find.js';
import { digest, elementWithId, idOf, isLocalId } from './ids.js';
import { hasRested } from './looks.js';
import { styleOf } from './memo.js';
import { DIALOGS, isFloating, isOnTop, topmost } from './modal.js';
import { isAnimated } from './motion.js';
import { CONTROLS } from './role.js';
import { closest, elementAt, encloses, lineageOf, select } from './tree.js';
import { isVisible } from './visibility.js';

/** How long an overlay gets to go after a click or key that may have opened or closed it. */
const REACTION_TIME = 400;

/** Our last input to this document, and whether it was to dismiss an overlay. */
let lastInput = {
  element: /** @type {Element | null} */ (null),
  lineage: /** @type {Element[]} */ ([]),
  at: -Infinity,
  dismissal: false,
};

/**
 * @param {Element} element
 * @param {boolean} dismissal
 */
export function noteInput(element, dismissal) {
  lastInput = { element, lineage: lineageOf(element), at: performance.now(), dismissal };
}

/** Whether the pointer or the focus may be what keeps something open. */
export function hadInput() {
  return lastInput.element !== null;
}

/**
 * The whole of what covers a target, given the element that a click would hit.
 * @param {Element} hit
 * @param {Element} target
 */
export function layerOf(hit, target) {
  const apart = lineageOf(hit).filter((each) => !encloses(each, target));
  const layer =
    closest(hit, DIALOGS) ??
    apart.findLast((each) => styleOf(each).position === 'fixed') ??
    apart.findLast(isFloating) ??
    hit;
  if (encloses(layer, target) && apart.length) return apart[apart.length - 1];
  return isBackdrop(layer) ? (panelOver(layer, target) ?? layer) : layer;
}

/** The one fixed layer that can still be used, on a page that has switched all the rest off. */
export function blockingLayer() {
  const usable = select(document, CONTROLS).filter(
    (each) => !closest(each, '[inert]') && styleOf(each).pointerEvents !== 'none' && isVisible(each),
  );
  const fixedAround = (/** @type {Element} */ control) =>
    lineageOf(control).findLast((each) => styleOf(each).position === 'fixed');
  const [layer, ...others] = new Set(usable.slice(0, 60).map(fixedAround));
  return layer && !others.length && !layer.matches('header,nav,:has(nav)') ? layer : null;
}

/** @param {Element} layer */
function isBackdrop(layer) {
  const { width, height } = layer.getBoundingClientRect();
  if (width * height < innerWidth * innerHeight * 0.6 || layer.matches('iframe')) return false;
  return !select(layer, `${CONTROLS},iframe`).some(isVisible);
}

/**
 * A backdrop is often the sibling of its dialog, and not the parent.
 * @param {Element} backdrop
 * @param {Element} target
 */
function panelOver(backdrop, target) {
  const dialog = topmost(DIALOGS);
  if (dialog && !encloses(dialog, target) && isOnTop(dialog)) return dialog;
  for (const down of [0.5, 0.35, 0.97, 0.85, 0.2, 0.65, 0.03]) {
    for (const across of [0.5, 0.1, 0.9]) {
      const hit = elementAt({ x: innerWidth * across, y: innerHeight * down });
      const panel = lineageOf(hit).findLast(
        (each) => isFloating(each) && !encloses(each, target) && !encloses(each, backdrop),
      );
      if (panel && !encloses(backdrop, panel) && select(panel, `${CONTROLS},iframe`).length) return panel;
    }
  }
  // A small panel can lie between those points.
  const isPanel = (/** @type {Element | null} */ each) =>
    each &&
    isFloating(each) &&
    !encloses(each, target) &&
    !each.matches('header,nav,:has(nav)') &&
    select(each, CONTROLS).some(isOnTop);
  return [backdrop.nextElementSibling, backdrop.previousElementSibling].find(isPanel) ?? null;
}

/**
 * Describes a modal dialog of any frame, once it has had its time to go by itself.
 * @param {string} id
 * @param {number} patience
 */
export function overlayOfModal(id, patience) {
  const element = isLocalId(id) ? elementWithId(id) : null;
  return element && mayYetLeave(element, patience) ? null : describeOverlay(id);
}

/**
 * Whether an overlay is on its way in or out, or our own last input may still close it.
 * @param {Element} layer
 * @param {number} patience How long one that we were working in gets.
 */
export function mayYetLeave(layer, patience) {
  const workedIn = lastInput.lineage.includes(layer);
  const grace = !workedIn ? REACTION_TIME : lastInput.dismissal ? 1500 : patience;
  return !hasRested(lastInput.at, Math.min(grace, patience)) || isAnimated(layer);
}

/**
 * @param {string} id
 * @returns {Overlay}
 */
export function describeOverlay(id) {
  /** @type {Locator} */
  const outer = { by: 'element', id };
  const seen = (/** @type {Locator} */ inner, /** @type {Detail} */ detail) =>
    find({ by: 'within', outer, inner }, detail).filter((match) => !match.faint);
  const framed = seen({ by: 'css', selector: 'body' }, 'prose').filter((match) => idOfMatch(match) !== id);
  const text = [...find(outer, 'prose'), ...framed]
    .map((match) => detailOf(match, 'prose'))
    .join(' ')
    .trim();
  const controls = seen({ by: 'pressable' }, 'label')
    .slice(0, 60)
    .map((match) => {
      const label = /** @type {import('./details.js').Label} */ (detailOf(match, 'label'));
      return { element: label.element, role: label.role || 'button', name: label.name || label.text };
    });
  // A countdown on a button does not make it another overlay.
  const names = controls.map(({ name }) => name.replace(/\d+/g, '')).join('\n');
  return { id: `${id}/${digest(names)}`, text, controls };
}

/**
 * @param {Element} layer
 */
export function describeLayer(layer) {
  return describeOverlay(idOf(layer));
}
