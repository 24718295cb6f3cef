// Reading a part of an element.

import { CHECKABLES, controlFor, FIELDS, heldBy, isChecked } from './controls.js';
import { explained, MISSING, sketch } from './explain.js';
import { labelOf } from './details.js';
import { done, hasRested, until, waiting } from './looks.js';
import { soleTarget } from './target.js';
import { visibleText } from './text.js';
import { closest, select } from './tree.js';

/** @param {Errand & {part: Part}} errand */
export async function read(errand) {
  const { part } = errand;
  const began = performance.now() - errand.waited;
  const outcome = await until(errand, () => {
    // An empty element has no size, but may well have the attribute or value that is asked for.
    const target = soleTarget(errand, ({ element }) => {
      const value = element.checkVisibility({ opacityProperty: true }) && partOf(element, part);
      return value ? done(value) : null;
    });
    if (!(target instanceof Element))
      return isOptional(part) && target.is === 'waiting' && target.why === MISSING ? done() : target;
    if (isStopgap(target) && !hasRested(began, errand.patience)) return waiting('it was still loading');
    const value = partOf(target, part);
    return value !== null || isOptional(part) ? done(value) : waiting(lack(target, part));
  });
  return explained(errand, outcome);
}

/**
 * Whether the element only holds the place of what is on its way.
 * @param {Element} element
 */
export function isStopgap(element) {
  const says = /^\s*((loading|please wait)\b.{0,20}(…|\.\.\.)|loading|…|\.\.\.)\s*$/i.test(
    element.textContent,
  );
  return (
    says ||
    closest(element, '[aria-busy=true]') !== null ||
    (!element.textContent.trim() && element.matches('[class*=skeleton i],:has([class*=skeleton i])'))
  );
}

/** @param {Part} part */
export function isOptional(part) {
  return typeof part === 'object' && 'Optional' in part;
}

/**
 * @param {Element} element
 * @param {Part} part
 */
export function lack(element, part) {
  const what =
    typeof part === 'object' && 'Attr' in part
      ? `attribute "${part.Attr}"`
      : part === 'Href'
        ? 'address'
        : 'value';
  return `${sketch(labelOf(element))} has no ${what}`;
}

/**
 * `null` if the element has no such part.
 * @param {Element} element
 * @param {Part} part
 * @returns {string | boolean | null}
 */
export function partOf(element, part) {
  if (part === 'Content') {
    const typedIn = element.matches(
      'textarea,input:not([type=checkbox],[type=radio],[type=submit],[type=button])',
    );
    return typedIn ? heldBy(element) : visibleText(element);
  }
  if (part === 'Value') {
    const control = controlFor(element, FIELDS) ?? element;
    if (control.matches(CHECKABLES)) return isChecked(control);
    return control instanceof HTMLSelectElement
      ? control.value
      : (heldBy(control) ?? control.getAttribute('value'));
  }
  if (part === 'Href') {
    const inside = select(element, 'a[href]');
    const link = closest(element, 'a[href],area[href]') ?? (inside.length === 1 ? inside[0] : null);
    const address = link?.getAttribute('href') ?? element.getAttribute('href') ?? element.getAttribute('src');
    return address === null ? null : (URL.parse(address, document.baseURI)?.href ?? null);
  }
  return 'Attr' in part ? element.getAttribute(part.Attr) : partOf(element, part.Optional);
}
