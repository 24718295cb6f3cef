// Modal dialogs, and what they hide.

import { perLook, styleOf } from './memo.js';
import { closest, elementAt, encloses, lineageOf, select } from './tree.js';
import { centreOf, isVisible, partInView } from './visibility.js';

export const DIALOGS = 'dialog[open],[role=dialog],[role=alertdialog]';

/**
 * The open modal dialog that hides the element, if there is one.
 * @param {Element} element
 */
export function modalHiding(element) {
  const modal = topmost('dialog:modal,[aria-modal=true]') ?? (isShutOff(element) ? topmost(DIALOGS) : null);
  if (!modal || encloses(modal, element) || encloses(element, modal)) return null;
  // Toasts speak over a dialog.
  if (
    closest(element, '[role=alert],[role=status],[aria-live]:not([aria-live=off])') &&
    floatsOnTop(element, modal)
  ) {
    return null;
  }
  // A scripted dialog's own menus and date pickers are often drawn outside it.
  return !modal.matches(':modal') && !isShutOff(element) && floatsOnTop(element, modal) ? null : modal;
}

/**
 * Whether the page has taken the element out of the accessibility tree.
 * @param {Element} element
 */
export function isShutOff(element) {
  return closest(element, '[aria-hidden=true],[inert]') !== null;
}

/** The open dialog that lies over any others. */
export const topmost = perLook((/** @type {string} */ selector) => {
  const open = select(document, selector).filter((each) => isVisible(each) && !isShutOff(each));
  return (open.length > 1 ? open.findLast(isOnTop) : null) ?? open.at(-1) ?? null;
});

/** @param {Element} element */
export function isOnTop(element) {
  const part = partInView(element);
  return part !== null && encloses(element, elementAt(centreOf(part)));
}

/**
 * @param {Element} element
 * @param {Element} modal
 */
function floatsOnTop(element, modal) {
  const layers = lineageOf(element).filter((each) => isFloating(each) && !encloses(each, modal));
  // Outside a native modal nothing can be hit, however it is stacked.
  if (modal.matches(':modal')) return layers.length > 0;
  return layers.some((layer) => !layer.matches('main,:has(main)') && isOnTop(layer));
}

/** @param {Element} element */
export function isFloating(element) {
  const { position } = styleOf(element);
  return position === 'fixed' || position === 'absolute';
}
