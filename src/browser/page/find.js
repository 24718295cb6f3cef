// From a locator to its matches, in this document and the frames below it.

import { FIELDS, isField, isRestyled } from './controls.js';
import { optionsOf } from './dropdown.js';
import { askFrame, framesIn, withoutFrames } from './frames.js';
import { elementWithId, idOf, isLocalId } from './ids.js';
import { borrowedLabels, otherNamesOf } from './labels.js';
import { perLook, styleOf } from './memo.js';
import { isShutOff, modalHiding } from './modal.js';
import { labelsOf, labelTexts, nameOf, nameWithoutIcons, roughName } from './name.js';
import { canonicalRole, CONTROLS, roleOf, selectorForRole } from './role.js';
import { elementsShowing, mightShowWords, showsWords, visibleText } from './text.js';
import { byTreeOrder, closest, encloses, parentOf, select } from './tree.js';
import { SIGHT, sightOf } from './visibility.js';
import { FIT, fitOf, hasWords, mightFit, needleOf } from './words.js';

/**
 * Every match, in flat-tree order. Those that are faint or behind a modal dialog are included: `counts`
 * tells the real ones.
 * @param {Locator} locator
 * @param {Detail} detail What to learn of matches in other frames.
 * @param {Element | Document} scope
 * @param {(element: Element) => boolean} [sieve] A cheap test that spares the costly ones.
 * @returns {Match[]}
 */
export function find(locator, detail = 'none', scope = document, sieve) {
  switch (locator.by) {
    case 'within':
      return findWithin(locator.outer, locator.inner, detail, scope, sieve);
    case 'having': {
      const needle = needleOf(locator.words);
      const might = (/** @type {Element} */ each) => mightShowWords(each, needle) && (!sieve || sieve(each));
      const matches = find(locator.target, detail, scope, might);
      const beyond = new Set(matches.filter((match) => match.far).map((match) => match.element));
      const kept = new Set([...beyond].flatMap((frame) => havingIn(frame, matches, locator.words)));
      const showing = matches.filter(({ element, far }) =>
        far ? kept.has(far.id) : showsWords(element, needle),
      );
      return locator.target.by === 'role' && showing.length > 1 ? innermost(showing, needle) : showing;
    }
    case 'nth': {
      const matches = find(locator.target, detail, scope);
      const index = locator.n > 0 ? locator.n - 1 : locator.n;
      const match = (matches.some(counts) ? matches.filter(counts) : matches).at(index);
      if (!match || locator.n === 0) return [];
      return [
        match.far ? { ...match, far: { ...match.far, via: { by: 'element', id: match.far.id } } } : match,
      ];
    }
    default: {
      const near = findHere(locator, scope, sieve);
      const settledHere = locator.by === 'element' ? isLocalId(locator.id) : locator.by === 'option';
      const far = settledHere ? [] : framesIn(scope).flatMap((frame) => findInFrame(frame, locator, detail));
      return best(far.length ? inTreeOrder([...near, ...far]) : near);
    }
  }
}

/**
 * Drops the matches that show the words only inside another, as the row of a layout table around the real one.
 * @param {Match[]} matches In tree order.
 * @param {import('./words.js').Needle} needle
 */
function innermost(matches, needle) {
  const all = new Set(matches.map(({ element }) => element));
  return matches.filter(({ element, far }, index) => {
    if (far || !encloses(element, matches[index + 1]?.element ?? null)) return true;
    return hasWords(
      needle,
      visibleText(element, (part) => all.has(part)),
    );
  });
}

/**
 * Whether a match is one in the language's sense.
 * @param {Standing} match
 */
export function counts(match) {
  return !match.faint && !match.behind;
}

/**
 * The elements of this document that match.
 * @param {Locator} locator
 */
export function findNear(locator) {
  return withoutFrames(() => find(locator))
    .filter(counts)
    .map((match) => match.element);
}

/** @param {Match} match */
export function idOfMatch(match) {
  return match.far?.id ?? idOf(match.element);
}

/**
 * Throws if the locator can never work.
 * @param {Locator} locator
 */
export function validate(locator) {
  if (locator.by === 'css') {
    try {
      document.createDocumentFragment().querySelector(locator.selector);
    } catch {
      throw new Error(`${JSON.stringify(locator.selector)} is not a valid CSS selector`);
    }
  } else if (locator.by === 'within') [locator.outer, locator.inner].forEach(validate);
  else if ('target' in locator) validate(locator.target);
}

/**
 * @param {Locator} outer
 * @param {Locator} inner
 * @param {Detail} detail
 * @param {Element | Document} scope
 * @param {(element: Element) => boolean} [sieve]
 */
function findWithin(outer, inner, detail, scope, sieve) {
  const scopes = find(outer, 'none', scope);
  const matches = scopes.flatMap(({ element, far }) => {
    if (!far) return find(inner, detail, element, sieve);
    return findBeyond(element, { by: 'within', outer: { by: 'element', id: far.id }, inner }, detail).map(
      // The frame checks the outer part again when the input arrives.
      (match) => ({ ...match, far: { ...match.far, via: viaWithin(match.far, far, inner) } }),
    );
  });
  if (scopes.length < 2) return matches;
  const distinct = [...new Map(matches.map((match) => [match.far?.id ?? match.element, match])).values()];
  return best(inTreeOrder(distinct));
}

/**
 * @param {FarMatch} match
 * @param {FarMatch} outer
 * @param {Locator} inner
 * @returns {Locator}
 */
function viaWithin(match, outer, inner) {
  const sameDocument = match.id.split(':')[0] === outer.id.split(':')[0];
  const asked = match.via.by === 'within';
  return sameDocument && asked ? { by: 'within', outer: outer.via, inner } : match.via;
}

/**
 * The ids of those matches beyond a frame that show the words. They learn to be found by them too.
 * @param {Element} frame
 * @param {Match[]} matches
 * @param {Pattern} words
 */
function havingIn(frame, matches, words) {
  const beyond = matches.filter((match) => match.element === frame);
  const routes = new Map(
    beyond.map(({ far }) => [JSON.stringify(far?.via), /** @type {FarMatch} */ (far).via]),
  );
  for (const match of beyond) {
    if (match.far) match.far = { ...match.far, via: { by: 'having', target: match.far.via, words } };
  }
  return [...routes.values()]
    .flatMap((target) => askFrame(frame, { locator: { by: 'having', target, words }, detail: 'none' }))
    .map((far) => far.id);
}

/**
 * @param {Element} frame
 * @param {Locator} locator
 * @param {Detail} detail
 */
function findBeyond(frame, locator, detail) {
  const answers = askFrame(frame, { locator, detail });
  const modal = answers.length ? modalHiding(frame) : null;
  return answers.map((far) => ({
    element: frame,
    far,
    rank: far.rank,
    faint: far.faint,
    behind: modal ? idOf(modal) : far.behind,
  }));
}

/** @param {Match[]} matches */
function inTreeOrder(matches) {
  return matches.sort((a, b) => byTreeOrder(a.element, b.element));
}

/**
 * Drops the matches that a better one outranks. One that does not count outranks none that does.
 * @param {Match[]} matches
 */
function best(matches) {
  if (matches.length < 2) return matches;
  const top = (/** @type {Match[]} */ among) => among.reduce((rank, match) => Math.max(rank, match.rank), 0);
  const floor = top(matches.filter(counts)) || top(matches);
  return matches.filter((match) => match.rank >= floor);
}

/**
 * @param {Exclude<Locator, {by: 'within' | 'having' | 'nth'}>} locator
 * @param {Element | Document} scope
 * @param {(element: Element) => boolean} [sieve]
 * @returns {Match[]}
 */
function findHere(locator, scope, sieve) {
  /** @type {Match[]} */
  const matches = [];
  const byName = locator.by === 'role' || locator.by === 'field' || locator.by === 'option';
  const [candidates, rankOf] = candidatesFor(locator, scope);
  for (const element of candidates) {
    let rank = sieve && !sieve(element) ? 0 : rankOf(element);
    if (!rank) continue;
    const sight = sightOf(element);
    const restyled = (sight !== SIGHT.seen || isShutOff(element)) && isRestyled(element);
    if (!sight && !restyled) continue;
    const modal = modalHiding(element);
    const shutOff = byName && !modal && !restyled && isShutOff(element);
    // A page that draws its own widget over a hidden control often gives both the same name.
    if (restyled) rank -= 0.25;
    matches.push({
      element,
      rank,
      faint: shutOff || (sight !== SIGHT.seen && !restyled),
      behind: modal && idOf(modal),
    });
  }
  return matches;
}

/**
 * The elements to consider, and how well each fits.
 * @param {Exclude<Locator, {by: 'within' | 'having' | 'nth'}>} locator
 * @param {Element | Document} scope
 * @returns {[Element[], (element: Element) => number]}
 */
function candidatesFor(locator, scope) {
  const always = () => FIT.exact;
  switch (locator.by) {
    case 'role': {
      const role = canonicalRole(locator.role.toLowerCase());
      const needle = locator.name && needleOf(locator.name);
      const rankOf = (/** @type {Element} */ element) => {
        if (needle && !couldBeNamed(element, needle)) return FIT.none;
        return roleOf(element) !== role ? FIT.none : needle ? nameFit(element, needle) : FIT.exact;
      };
      return [select(scope, selectorOfRole(role)), rankOf];
    }
    case 'field':
      return [select(scope, FIELDS), (field) => fieldFit(field, needleOf(locator.label))];
    case 'text': {
      const root = scope instanceof Document ? (scope.body ?? scope.documentElement) : scope;
      return [root ? elementsShowing(root, needleOf(locator.words)) : [], always];
    }
    case 'testId': {
      const attributes = ['data-testid', 'data-test-id', 'data-test', 'data-cy', 'data-qa'];
      const selector = attributes.map((attribute) => `[${attribute}="${CSS.escape(locator.id)}"]`).join();
      return [
        select(scope, selector),
        (element) => (element.matches(`[data-testid]`) ? FIT.exact : FIT.trimmed),
      ];
    }
    case 'css':
      return [
        locator.selector === ':scope' && scope instanceof Element ? [scope] : select(scope, locator.selector),
        always,
      ];
    case 'element': {
      const element = isLocalId(locator.id) ? elementWithId(locator.id) : null;
      return [element && encloses(scope, element) ? [element] : [], always];
    }
    case 'option': {
      const needle = locator.name && needleOf(locator.name);
      const fit = (/** @type {Element} */ option) =>
        needle ? nameFit(option, needle) || fitOf(needle, visibleText(option)) : 1;
      return [optionsOf(elementWithId(locator.of)), fit];
    }
    case 'pressable':
      return [select(scope, '*'), (element) => Number(isPressable(element))];
  }
}

const selectorOfRole = perLook(selectorForRole);

/**
 * @param {Element} element
 * @param {import('./words.js').Needle} needle
 */
function couldBeNamed(element, needle) {
  const rough = roughName(element);
  return rough === null || mightFit(needle, rough);
}

/**
 * @param {Element} element
 * @param {import('./words.js').Needle} needle
 */
function nameFit(element, needle) {
  const fit = fitOf(needle, nameOf(element));
  return (
    fit || (element.firstElementChild && fitOf(needle, nameWithoutIcons(element)) ? FIT.trimmed : FIT.none)
  );
}

/**
 * A label beats a placeholder, which beats text nearby. A control beats the list that drops from it.
 * @param {Element} field
 * @param {import('./words.js').Needle} needle
 */
function fieldFit(field, needle) {
  const hasAllItsNames =
    labelsOf(field).length > 0 || (field.hasAttribute('aria-label') && !anyLabelMightFit(needle));
  if ((hasAllItsNames && !couldBeNamed(field, needle)) || !isField(field)) return FIT.none;
  const { labels, placeholder, caption } = otherNamesOf(field);
  const name = nameOf(field);
  const names = name && name !== placeholder ? [name, ...labels] : labels;
  const byLabel = Math.max(FIT.none, ...names.map((each) => fitOf(needle, each)));
  const fit = (/** @type {string} */ text) => (text ? fitOf(needle, text) : FIT.none);
  const rank = byLabel ? byLabel + FIT.exact : fit(placeholder) || fit(caption) * 0.3;
  return rank && field.matches('[role=listbox]') ? rank - 0.25 : rank;
}

const anyLabelMightFit = perLook((/** @type {import('./words.js').Needle} */ needle) =>
  select(document, 'label').some((label) => couldBeNamed(label, needle)),
);

/**
 * The matches in a frame. An editor that is a frame's whole body has its label outside.
 * @param {Element} frame
 * @param {Locator} locator
 * @param {Detail} detail
 */
function findInFrame(frame, locator, detail) {
  const found = findBeyond(frame, locator, detail);
  if (locator.by !== 'field' || found.length) return found;
  const names = [nameOf(frame), ...labelTexts(frame, borrowedLabels(frame))];
  const fits = names.some((name) => name && fitOf(needleOf(locator.label), name));
  return fits ? findBeyond(frame, { by: 'css', selector: 'body:read-write' }, detail) : [];
}

/**
 * Whether the element looks made for pressing, whatever its markup.
 * @param {Element} element
 */
function isPressable(element) {
  if (element.matches(CONTROLS))
    return !element.matches(FIELDS) || element.matches('[role=checkbox],[type=checkbox]');
  const parent = parentOf(element);
  if (
    !parent ||
    closest(parent, `${CONTROLS},label`) ||
    element.matches('label') ||
    element.querySelector(CONTROLS)
  )
    return false;
  const pointer = styleOf(element).cursor === 'pointer' && styleOf(parent).cursor !== 'pointer';
  const closes = element.matches('[class*=close i],[class*=dismiss i],[aria-label],a,[onclick]');
  return (
    (pointer || closes || /^\s*[×✕✖╳]\s*$/.test(element.firstChild?.nodeValue ?? '')) &&
    element.textContent.trim().length <= 40 &&
    isSmall(element)
  );
}

/** @param {Element} element */
function isSmall(element) {
  const { width, height } = element.getBoundingClientRect();
  return height <= 100 && width * height <= 60_000;
}
