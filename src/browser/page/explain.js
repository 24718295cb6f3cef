// What the page shows in place of what was awaited, in words for an error message.

import { detailOf } from './details.js';
import { counts, find } from './find.js';
import { done, until } from './looks.js';
import { squeeze } from './name.js';
import { describeOverlay } from './overlay.js';
import { visibleText } from './text.js';
import { fold } from './words.js';

/** The reason to wait that `explained` replaces with a fuller one. */
export const MISSING = 'nothing matches';

/**
 * @param {Errand} errand
 * @param {Outcome} outcome
 * @returns {Promise<Outcome>}
 */
export async function explained(errand, outcome) {
  if (outcome.is !== 'late' || outcome.why !== MISSING) return outcome;
  const explanation = await until({ ...errand, timeout: 1000 }, () => done(absence(errand.locator)));
  return explanation.is === 'done' ? { is: 'late', why: String(explanation.value) } : outcome;
}

/** @param {Probe} probe */
export function explainProbe(probe) {
  switch (probe.kind) {
    case 'url':
      return `the address is ${location.href}`;
    case 'title':
      return `the title is ${quote(document.title)}`;
    case 'idle':
      return 'the page kept changing';
    case 'store':
      return 'the expression was not true';
    case 'pageEvent':
      return 'the page dispatched no such event';
  }
  const [label] = labelsOfMatches(probe.of);
  if (!label) return absence(probe.of);
  const state = {
    visible: 'is visible now',
    hidden: 'is still visible',
    enabled: 'is disabled',
    focused: 'does not have the focus',
    inView: 'is out of view',
    appears: 'was there already, so it did not appear; Visible would hold',
    changes: 'did not settle on other content',
    resizes: 'kept its size',
  }[probe.kind];
  return `${sketch(label)} ${state}`;
}

/**
 * Why a locator matches nothing.
 * @param {Locator} locator
 * @returns {string}
 */
function absence(locator) {
  const matches = find(locator);
  const modal = matches.find((match) => match.behind)?.behind;
  if (modal) return `it is hidden by a dialog that says ${quote(describeOverlay(modal).text)}`;
  if (matches.length) return 'it is there, but transparent, empty or hidden from assistive technology';
  switch (locator.by) {
    case 'within': {
      const [outer] = labelsOfMatches(locator.outer);
      if (!outer) return `the outer target is missing: ${absence(locator.outer)}`;
      return `${MISSING} inside ${sketch(outer)}${nearest(locator.inner, locator.outer)}`;
    }
    case 'having': {
      const texts = labelsOfMatches(locator.target).map(({ text }) => text);
      if (!texts.length) return absence(locator.target);
      return `none of ${texts.length} has these words; the nearest: ${closestTo(locator.words, texts).map(quote).join(', ')}`;
    }
    case 'nth': {
      const { length } = find(locator.target).filter(counts);
      return length
        ? `there ${length === 1 ? 'is only 1 match' : `are only ${length} matches`}`
        : absence(locator.target);
    }
    case 'element':
      return 'it has left the page, or changed its name';
    case 'option':
      return `there is no such option${nearest(locator)}`;
    default:
      return MISSING + (nearest(locator) || `; the page shows ${quote(pageText())}`);
  }
}

function pageText() {
  return document.body ? visibleText(document.body) : '';
}

/**
 * The most similar things that are there, as the rest of a sentence.
 * @param {Locator} locator
 * @param {Locator} [outer]
 */
function nearest(locator, outer) {
  const among = (/** @type {Locator} */ inner) =>
    labelsOfMatches(outer ? { by: 'within', outer, inner } : inner);
  let found = /** @type {string[]} */ ([]);
  if (locator.by === 'text') {
    const lines = outer ? labelsOfMatches(outer).map(({ text }) => text) : pageText().split('\n');
    found = closestTo(locator.words, lines.filter(Boolean)).map(quote);
  } else if (locator.by === 'field') {
    found = closestTo(locator.label, among({ by: 'field', label: ['', ''] }).map(sketch));
  } else if (locator.by === 'role' || locator.by === 'option') {
    const { name } = locator;
    const roles = locator.by === 'role' && name ? ['button', 'link', 'tab', 'menuitem', 'heading'] : [];
    const namesakes = roles.flatMap((role) => among({ by: 'role', role, name })).map(sketch);
    found = [
      ...namesakes.slice(0, 2),
      ...closestTo(name ?? [], among({ ...locator, name: null }).map(sketch)),
    ];
  }
  return found.length ? `; the nearest: ${found.join(', ')}` : '';
}

/** @param {Locator} locator */
function labelsOfMatches(locator) {
  const matches = find(locator, 'label').filter(counts).slice(0, 2000);
  return matches.map((match) => /** @type {import('./details.js').Label} */ (detailOf(match, 'label')));
}

/**
 * The few texts that share the most pairs of letters with a pattern.
 * @param {Pattern} pattern
 * @param {string[]} texts
 */
export function closestTo(pattern, texts) {
  const pairsOf = (/** @type {string} */ text) => new Set([...text].map((_, at) => text.slice(at, at + 2)));
  const wanted = pairsOf(fold(pattern.join(' ')));
  const scored = [...new Set(texts)].map((text) => {
    const pairs = [...pairsOf(fold(text.slice(0, 200)))];
    return { text, score: pairs.filter((pair) => wanted.has(pair)).length / (pairs.length + wanted.size) };
  });
  return scored
    .sort((a, b) => b.score - a.score)
    .slice(0, 4)
    .map(({ text }) => text);
}

/** @param {import('./details.js').Label} label */
export function sketch({ role, name, text }) {
  return `${role || 'element'} ${quote(name || text)}`;
}

/**
 * Long text is cut between words, so that no half of a secret escapes being masked.
 * @param {string} text
 */
export function quote(text) {
  const line = squeeze(text);
  return JSON.stringify(line.length > 160 ? `${line.slice(0, 160).replace(/[!-~]*$/, '')}…` : line);
}
