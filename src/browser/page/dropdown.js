// Choosing an option: from a native list, or from one that the page has built itself.

import { faceOf, heldBy } from './controls.js';
import { closestTo, quote } from './explain.js';
import { clearFilled } from './filled.js';
import { counts, find, findNear } from './find.js';
import { elementWithId, idOf } from './ids.js';
import { done, lookIn, until, waiting } from './looks.js';
import { isFloating } from './modal.js';
import { showsWords, visibleText } from './text.js';
import { encloses, focusedElement, lineageOf, parentOf, referencedBy, select } from './tree.js';
import { isVisible } from './visibility.js';
import { fitOf, hasWords, needleOf } from './words.js';

/**
 * @param {Element} element
 * @param {Pattern} pattern
 * @returns {import('./aim.js').Plan | Waiting}
 */
export function selectPlan(element, pattern) {
  const list =
    element instanceof HTMLInputElement
      ? element.list
      : element instanceof HTMLSelectElement
        ? element
        : null;
  if (!list) {
    const open = element.matches(
      '[aria-expanded=true],[role=listbox]:not([aria-expanded]),[role=radiogroup]',
    );
    const shown = open && find({ by: 'option', of: idOf(element), name: null }).some(counts);
    return { element: faceOf(element) ?? element, way: shown ? 'list' : 'dropdown' };
  }
  const options = nativeOptions(list, pattern);
  const byValue = options.length > 0 && !fitOf(needleOf(pattern), options[0].label);
  const widget = list === element && !byValue && widgetFor(element);
  if (widget) return selectPlan(widget, pattern);
  if (options.length > 1)
    return waiting(
      `${options.length} of its options match: ${options
        .slice(0, 5)
        .map(({ label }) => quote(label))
        .join(', ')}`,
    );
  if (options.length)
    return options[0].matches(':disabled') ? waiting('that option is disabled') : { element, way: 'script' };
  const labels = closestTo(
    pattern,
    [...list.options].map(({ label }) => label),
  );
  return waiting(
    `it has no such option${labels.length ? `; the nearest: ${labels.map(quote).join(', ')}` : ''}`,
  );
}

/**
 * The options that fit best: by their label, else by their value.
 * @param {HTMLSelectElement | HTMLDataListElement} list
 * @param {Pattern} pattern
 */
export function nativeOptions(list, pattern) {
  const needle = needleOf(pattern);
  const ranked = [...list.options]
    .filter((option) => !option.hidden)
    .map((option) => {
      const byValue = pattern.length === 1 && option.value === pattern[0];
      return { option, rank: fitOf(needle, option.label) || (byValue ? 0.5 : 0) };
    });
  const top = ranked.reduce((rank, each) => Math.max(rank, each.rank), 0.5);
  const best = ranked.filter(({ rank }) => rank === top).map(({ option }) => option);
  // A list may repeat its common choices at the top.
  return best.filter((option, index) => best.findIndex(({ value }) => value === option.value) === index);
}

/**
 * The dropdown that a page draws in place of a `select`. It may keep its own state, and load its own options.
 * @param {Element} native
 */
function widgetFor(native) {
  if (isVisible(native) && native.getAttribute('aria-hidden') !== 'true') return null;
  const selector = '[role=combobox]:not(select),[role=listbox][aria-haspopup]';
  const next = native.nextElementSibling;
  const near = [...lineageOf(native).slice(1, 3), ...(next ? [next, ...select(next, selector)] : [])];
  return near.find((each) => each.matches(selector) && isVisible(each)) ?? null;
}

/**
 * The lists that a dropdown names as its own.
 * @param {Element} control
 */
function listsOf(control) {
  const owners = [control, ...select(control, '[aria-controls],[aria-owns]')];
  return owners.flatMap((each) => [
    ...referencedBy(each, 'aria-controls'),
    ...referencedBy(each, 'aria-owns'),
  ]);
}

/**
 * The floating box that a list is shown in, else the list.
 * @param {Element} list
 */
function popupOf(list) {
  return lineageOf(list).slice(0, 5).find(isFloating) ?? list;
}

/**
 * The options of a custom dropdown: in the list that it names, else inside it, else any that are showing.
 * @param {Element | null} control
 */
export function optionsOf(control) {
  const selector = '[role=option],[role^=menuitem],[role=treeitem],[role=radio],input[type=radio]';
  if (!control) return [];
  const lists = listsOf(control);
  const own = [...new Set([...lists, control].flatMap((list) => select(list, selector)))];
  if (own.some(isVisible) || control.matches('[role=listbox],[role=radiogroup]')) return own;
  // Some keep the roles in a hidden list for screen readers, beside the one that they draw.
  const plain = 'li,[aria-selected],[class*=option i][title]';
  const drawn = lists.flatMap((list) => select(own.length ? popupOf(list) : list, plain));
  if (own.length || drawn.length) return [...new Set([...own, ...drawn])];
  const others = select(document, '[role=option],[role=menu] [role^=menuitem]');
  return lists.some((list) => list.matches('[role=listbox],[role=menu],ul')) ? [] : others;
}

/**
 * The id of the text box that narrows an open dropdown's options down, if it has one.
 * @param {string} id The dropdown's.
 */
export function filterBox(id) {
  const control = elementWithId(id);
  const boxes = control ? [control, ...listsOf(control).map(popupOf)] : [];
  const candidates = [control, ...boxes.flatMap((each) => select(each, 'input')), focusedElement()];
  const box = candidates.find((each) => each?.matches('input:read-write') && isVisible(each));
  return done(box ? idOf(box) : null);
}

/**
 * Waits until a custom dropdown shows that an option was chosen.
 * @param {{ticket: number, timeout: number, control: string, option: string, name: string, locator: Locator}} errand
 */
export async function readChoice(errand) {
  const needle = needleOf([errand.name]);
  const outcome = await until(errand, () => {
    const control = elementWithId(errand.control) ?? findNear(errand.locator)[0];
    const option = elementWithId(errand.option);
    if (!control) return done();
    clearFilled(control);
    if (
      option?.matches('[aria-selected=true],[aria-checked=true],:checked') ||
      (option instanceof HTMLLabelElement && option.control?.matches(':checked'))
    )
      return done(errand.name);
    // A control may show a shorter form of the option, or show it in a chip beside its text box.
    const shown = heldBy(control) || visibleText(control);
    const isList = control.matches('[role=listbox]:not([aria-haspopup]),[role=radiogroup]');
    const listed = (/** @type {Element} */ box) => option?.checkVisibility() && encloses(box, option);
    const boxes =
      control instanceof HTMLInputElement ? [parentOf(control), parentOf(control)?.parentElement] : [];
    const chip = boxes.some((box) => box && !listed(box) && showsWords(box, needle));
    const named =
      !listed(control) &&
      (hasWords(needle, shown) || (shown !== '' && hasWords(needleOf([shown]), errand.name)));
    lookIn(20);
    if (chip || named) return done(errand.name);
    return waiting(
      isList
        ? 'the option was not marked as selected'
        : `it shows ${quote(shown)} after the option was clicked`,
    );
  });
  return outcome.is === 'late' ? { ...outcome, is: /** @type {const} */ ('failed') } : outcome;
}
