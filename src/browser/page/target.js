// From a locator to the one element that a gesture is for, or to the reason that there is none yet.

import { detailOf } from './details.js';
import { MISSING, quote, sketch } from './explain.js';
import { counts, find, idOfMatch, validate } from './find.js';
import { done, lookFurther, lookIn, waiting } from './looks.js';
import { blockingLayer, describeLayer, mayYetLeave, overlayOfModal } from './overlay.js';
import { closest } from './tree.js';

/**
 * The errand's one match in this document. Anything else is an outcome, or a reason to wait.
 * @param {Errand} errand
 * @param {(faint: Match) => Outcome | Waiting | null} [onFaint] What to do about a sole match that is not seen.
 * @returns {Element | Outcome | Waiting}
 */
export function soleTarget(errand, onFaint) {
  validate(errand.locator);
  const all = find(errand.locator).filter((match) => !errand.only || idOfMatch(match) === errand.only);
  if (errand.only && !all.length) return { is: 'late', why: 'it left the page' };
  const matches = all.filter(counts);
  if (matches.length > 1) return waiting(ambiguity(errand.locator, matches));
  const [match] = matches;
  if (match) return match.far ? farOutcome(match.far) : match.element;

  const modal = all.find((each) => !each.faint)?.behind;
  if (modal) return obstacle(errand, overlayOfModal(modal, errand.patience));
  const [faint] = all;
  if (!faint) lookFurther();
  const blocker = all.length === 1 && closest(faint.element, '[inert]') && blockingLayer();
  if (blocker) return coveredBy(errand, blocker);
  if (all.length !== 1 || !onFaint || faint.behind) return waiting(MISSING);
  return (faint.far ? farOutcome(faint.far) : onFaint(faint)) ?? waiting(MISSING);
}

/**
 * @param {FarMatch} far
 * @returns {Outcome}
 */
export function farOutcome({ via, id }) {
  return { is: 'far', locator: via, only: id };
}

/**
 * @param {Locator} locator
 * @param {Match[]} matches
 */
function ambiguity(locator, matches) {
  const shown = 5;
  const labelled = matches.some((match) => match.far) ? find(locator, 'label').filter(counts) : matches;
  const list = labelled.slice(0, shown).map((match, index) => {
    const label = /** @type {import('./details.js').Label} */ (detailOf(match, 'label'));
    return `${index + 1}. ${sketch(label)}${label.row ? ` in ${quote(label.row)}` : ''}${match.far ? ' in a frame' : ''}`;
  });
  const more = matches.length > shown ? `; and ${matches.length - shown} more` : '';
  return `${matches.length} elements match: ${list.join('; ')}${more}. Narrow the target with Within, Having or Nth`;
}

/**
 * What to do about a layer that lies over the target.
 * @param {Errand} errand
 * @param {Element} layer
 */
export function coveredBy(errand, layer) {
  // It may slide away, or the page behind it shift, with no mutation.
  lookIn(50);
  return obstacle(errand, mayYetLeave(layer, errand.patience) ? null : describeLayer(layer));
}

/**
 * @param {Errand} errand
 * @param {Overlay | null} overlay `null` while it gets time to go by itself.
 * @returns {Outcome | Waiting}
 */
function obstacle(errand, overlay) {
  if (!overlay) return waiting('it is covered by a dialog or menu that has not closed');
  if (overlay.controls.length && !errand.endure.includes(overlay.id)) return { is: 'covered', overlay };
  const words = overlay.text || overlay.controls.map(({ name }) => name).join(', ');
  return waiting(`it is covered by ${words ? quote(words) : 'an element that shows no text'}`);
}

/**
 * Brings the target into view.
 * @param {Errand} errand
 */
export function revealStep(errand) {
  const target = soleTarget(errand, ({ element }) => {
    // Many pages fade their parts in as they are scrolled to.
    element.scrollIntoView({ block: 'center', behavior: 'instant' });
    return element.getBoundingClientRect().height ? null : done();
  });
  if (!(target instanceof Element)) return target;
  target.scrollIntoView({ block: 'center', inline: 'nearest', behavior: 'instant' });
  return done();
}
