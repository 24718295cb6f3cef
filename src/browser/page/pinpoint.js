// From an element to a locator that finds it and nothing else. Each is proved by the search that a run uses.

import { FIELDS } from './controls.js';
import { counts, find, idOfMatch } from './find.js';
import { frameWithId } from './frames.js';
import { elementWithId, idOf, isLocalId } from './ids.js';
import { otherNamesOf } from './labels.js';
import { done, until } from './looks.js';
import { nameOf, squeeze } from './name.js';
import { roleOf } from './role.js';
import { visibleText } from './text.js';
import { encloses, lineageOf, parentOf, select } from './tree.js';

/** @typedef {(locator: Locator) => string[]} Search The ids of a locator's matches. */

const LONGEST_WORDS = 80;
/** Roles whose elements are told apart by something that they show. */
const ITEM_ROLES = /^(row|listitem|article|option|treeitem)$/;
/** Roles that mark out a part of a page. */
const PART_ROLES =
  /^(dialog|alertdialog|form|search|navigation|banner|contentinfo|complementary|main|region|group|radiogroup|table|grid|tabpanel|menu|listbox|toolbar)$/;

/**
 * The plainest locator for an element, or `null` if no target can reach it now.
 * @param {Element} element
 * @returns {Locator | null}
 */
export function pinpoint(element, search = newSearch()) {
  const id = idOf(element);
  const isSole = (/** @type {Locator} */ locator) =>
    search(locator).length === 1 && search(locator)[0] === id;
  const findsIt = (/** @type {Locator} */ locator) => search(locator).includes(id);
  const meanings = meaningsOf(element);
  const plain = meanings.find(isSole);
  if (plain) return plain;

  // Among namesakes, the row says what is meant, and holds when their order changes.
  const markup = markupOf(element);
  const inners = [meanings.find(findsIt), markup.find(findsIt)].flatMap((each) => each ?? []);
  const within = (/** @type {Locator[]} */ outers, /** @type {Locator} */ inner) =>
    outers.map((outer) => /** @type {Locator} */ ({ by: 'within', outer, inner })).find(isSole);
  const around = lineageOf(parentOf(element));
  for (const inner of inners) {
    const byMarkup = markup.includes(inner) && markup.find(isSole);
    if (byMarkup) return byMarkup;
    for (const scopesOf of [partsOf, plainBoxesOf]) {
      for (const container of around) {
        const scoped = within(scopesOf(container, element), inner);
        if (scoped) return scoped;
      }
    }
  }
  return inners.length ? { by: 'nth', target: inners[0], n: search(inners[0]).indexOf(id) + 1 } : null;
}

/**
 * Remembers its answers, so it is for one look only.
 * @returns {Search}
 */
function newSearch() {
  /** @type {Map<string, string[]>} */
  const answers = new Map();
  return (locator) => {
    const key = JSON.stringify(locator);
    const ids = answers.get(key) ?? find(locator).filter(counts).map(idOfMatch);
    answers.set(key, ids);
    return ids;
  };
}

/**
 * The text as a pattern, if it is fit to be written into a target.
 * @param {string} text
 * @returns {Pattern[]}
 */
export function wording(text) {
  const words = squeeze(text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (odd) => (/\s/.test(odd) ? ' ' : '')));
  return words && words.length <= LONGEST_WORDS ? [[words]] : [];
}

/**
 * What a person would call the element, best first.
 * @param {Element} element
 * @returns {Locator[]}
 */
function meaningsOf(element) {
  const role = roleOf(element).replace(/^(none|generic|paragraph)$/, '');
  /** @type {Locator[]} */
  const found = ITEM_ROLES.test(role) && role !== 'option' ? partsOf(element) : [];
  if (element.matches(FIELDS)) {
    const labels = [nameOf(element), ...Object.values(otherNamesOf(element)).flat()].flatMap(wording);
    for (const label of labels) found.push({ by: 'field', label });
  }
  if (role) for (const name of wording(nameOf(element))) found.push({ by: 'role', role, name });
  const testId = element.getAttribute('data-testid');
  if (testId) found.push({ by: 'testId', id: testId });
  if (!element.matches(FIELDS)) {
    const opening = /^.{1,60}(?= |$)/m.exec(visibleText(element))?.[0] ?? '';
    for (const words of wording(opening)) found.push({ by: 'text', words });
  }
  return found;
}

/**
 * Selectors, best first. The last always matches. A name with a long number in it is likely to be generated.
 * @param {Element} element
 * @returns {Locator[]}
 */
function markupOf(element) {
  const tag = CSS.escape(element.localName);
  const isSteady = (/** @type {string} */ name) => /^[a-z][\w .[\]-]*$/i.test(name) && !/\d{3}/.test(name);
  const byAttribute = ['id', 'name', 'title'].flatMap((attribute) => {
    const value = element.getAttribute(attribute) ?? '';
    return isSteady(value) ? [`${tag}[${attribute}='${value}']`] : [];
  });
  const classes = [...element.classList].filter(isSteady).map((name) => `${tag}.${CSS.escape(name)}`);
  return [...byAttribute, ...classes.slice(0, 2), tag].map((selector) => ({ by: 'css', selector }));
}

/**
 * Locators for a container that has a meaning of its own: a row, a dialog, a landmark.
 * @param {Element} container
 * @param {Element} [inside] What it is to tell apart.
 * @returns {Locator[]}
 */
function partsOf(container, inside) {
  const role = roleOf(container);
  /** @type {Locator} */
  const any = { by: 'role', role, name: null };
  if (ITEM_ROLES.test(role))
    return cluesIn(container, inside).map((words) => ({ by: 'having', target: any, words }));
  if (!PART_ROLES.test(role)) return [];
  return [...wording(nameOf(container)).map((name) => ({ ...any, name })), any];
}

/**
 * Locators for a small container that has only its markup and its words to go by.
 * @param {Element} container
 * @param {Element} inside
 * @returns {Locator[]}
 */
function plainBoxesOf(container, inside) {
  if (visibleText(container).length > 500 || container.matches('html,body')) return [];
  const [target] = markupOf(container);
  return cluesIn(container, inside).map((words) => ({ by: 'having', target, words }));
}

/**
 * The first few texts of a container.
 * @param {Element} container
 * @param {Element} [except]
 */
function cluesIn(container, except) {
  const isClue = (/** @type {Element} */ each) =>
    !each.firstElementChild &&
    !each.matches(`${FIELDS},option,script,style`) &&
    !(except && encloses(except, each));
  const own = visibleText(container, () => true).split('\n');
  const texts = select(container, '*')
    .filter(isClue)
    .slice(0, 8)
    .map((each) => visibleText(each));
  return [...own, ...texts]
    .filter((text) => /[\p{L}\p{N}]/u.test(text))
    .flatMap(wording)
    .slice(0, 4);
}

/**
 * A locator for each of these elements, with the id of the element that it finds.
 * @param {{ticket: number, timeout: number, ids: string[]}} errand
 */
export function pinpointAll(errand) {
  return until(errand, () => {
    const search = newSearch();
    const located = errand.ids.map(elementWithId).map((element) => {
      const inner = element && wordBearer(element);
      const locator = inner && pinpoint(inner, search);
      return inner && locator && { id: idOf(inner), locators: [locator] };
    });
    return done(located);
  });
}

/**
 * `Text` finds the innermost element with the words, so that one stands for a wrapper that has no role.
 * @param {Element} element
 * @returns {Element}
 */
function wordBearer(element) {
  const text = visibleText(element);
  const [child, other] = text && !roleOf(element) ? select(element, ':scope > *') : [];
  return child && !other && !roleOf(child) && visibleText(child) === text ? wordBearer(child) : element;
}

/**
 * A locator for the element that holds a frame.
 * @param {{ticket: number, timeout: number, frame: string}} errand
 */
export function pinpointFrame(errand) {
  return until(errand, () => {
    // A frame's element is known only once the frame has been asked something.
    find({ by: 'element', id: '' });
    const element = frameWithId(errand.frame);
    return done(element && pinpoint(element));
  });
}

/**
 * For each element, in whichever frame, the first of its locators that finds it alone from here. Those of this
 * document were proved when they were made.
 * @param {{ticket: number, timeout: number, located: ({id: string, locators: Locator[]} | null)[]}} errand
 */
export function prove(errand) {
  return until(errand, () => {
    const search = newSearch();
    const proven = errand.located.map((each) =>
      each?.locators.find((locator) => isLocalId(each.id) || search(locator).join() === each.id),
    );
    return done(proven);
  });
}
