// The text that an element shows, and the search for words in it.

import { perLook, styleOf } from './memo.js';
import { buttonLabel } from './name.js';
import { childrenOf, isTangled, parentOf, select } from './tree.js';
import { isClippedAway, sightOf } from './visibility.js';
import { foldLetters, hasWords } from './words.js';

// Noncharacters stand in for white space that must survive tidying, and for the seam between two inline
// elements, which may or may not part two words.
const KEPT_SPACE = '\ufdd0';
const KEPT_BREAK = '\ufdd1';
const SEAM = '\ufdd2';

const NO_TEXT = new Set([
  'script',
  'style',
  'noscript',
  'template',
  'head',
  'iframe',
  'textarea',
  'datalist',
]);
/** Text of fewer characters is simply read. */
const SHORT = 400;
const EMPHASIS = 'mark,b,strong,em,u';
const TEXT_BUTTONS = 'input[type=button],input[type=submit],input[type=reset]';

/**
 * The visible text, with a line for each block.
 * @param {Element} element
 * @param {(element: Element) => boolean} [skip] Parts to leave out.
 */
export function visibleText(element, skip) {
  return (skip ? gather(element, skip) : markedText(element))
    .replaceAll(SEAM, '')
    .replace(/ +/g, ' ')
    .replace(/ ?\n[ \n]*/g, '\n')
    .replaceAll(KEPT_SPACE, ' ')
    .replaceAll(KEPT_BREAK, '\n')
    .trim();
}

/**
 * Whether the element's visible text has the words in it.
 * @param {Element} element
 * @param {import('./words.js').Needle} needle
 * @param {(element: Element) => boolean} [skip] Parts to leave out.
 */
export function showsWords(element, needle, skip) {
  const text = (skip ? gather(element, skip) : markedText(element)).replace(/[\ufdd0\ufdd1]/g, ' ');
  if (!text.includes(SEAM)) return hasWords(needle, text);
  return hasWords(needle, text.replaceAll(SEAM, '')) || hasWords(needle, text.replaceAll(SEAM, ' '));
}

/**
 * A quick test, with no styles or layout, that every element passes which shows the words.
 * @param {Element} element
 * @param {import('./words.js').Needle} needle
 */
export function mightShowWords(element, needle) {
  return needle.clue.test(sourceText(element)) || buttonsWithWords(needle).has(element);
}

/**
 * The innermost elements that show the words, at or below `scope`.
 * @param {Element} scope
 * @param {import('./words.js').Needle} needle
 */
export function elementsShowing(scope, needle) {
  /** @type {Element[]} */
  const found = [];
  const search = (/** @type {Element} */ element) => {
    const before = found.length;
    for (const child of element instanceof HTMLSelectElement && element.size < 2 ? [] : childrenOf(element)) {
      if (child instanceof Element && !NO_TEXT.has(child.localName) && mightShowWords(child, needle))
        search(child);
    }
    if (found.length > before) return;
    const worthReading =
      sourceText(element).length < SHORT || element.matches('select') || showsWordsNearClues(element, needle);
    if (worthReading && sightOf(element) && showsWords(element, needle) && !isPartOfAWord(element, needle)) {
      found.push(element);
    }
  };
  if (mightShowWords(scope, needle)) search(scope);
  return found;
}

/**
 * A test that every element passes which shows the words. It reads only the parts around the clues.
 * @param {Element} element
 * @param {import('./words.js').Needle} needle
 */
function showsWordsNearClues(element, needle) {
  const { clue, core, pieces } = needle;
  const spans = [...sourceText(element).matchAll(new RegExp(clue, 'g'))].map((hit) => ({
    from: hit.index - SHORT,
    to: hit.index + hit[0].length + SHORT,
  }));
  const near = new Set();
  let next = 0;
  const mark = (/** @type {Node} */ parent, /** @type {number} */ at) => {
    for (const child of childrenOf(parent)) {
      while (next < spans.length && spans[next].to < at) next++;
      if (next === spans.length) return;
      const end = at + sourceText(child).length;
      if (end >= spans[next].from) {
        near.add(child);
        mark(child, at);
      }
      at = end;
    }
  };
  mark(element, 0);
  const isFar = (/** @type {Element} */ part) => !near.has(part);
  if (pieces.length === 1 && pieces[0] === core) return showsWords(element, needle, isFar);
  const bare = (/** @type {string} */ text) => text.replace(/\s/g, '');
  return bare(foldLetters(visibleText(element, isFar))).includes(bare(core));
}

/**
 * A search may highlight "INV-1" in "INV-10".
 * @param {Element} element
 * @param {import('./words.js').Needle} needle
 */
function isPartOfAWord(element, needle) {
  const parent = element.matches(EMPHASIS) && parentOf(element);
  return parent && sourceText(parent).length < SHORT && !showsWords(parent, needle);
}

/**
 * All text below the node, hidden or not, with its letters folded.
 * @type {(node: Node) => string}
 */
const sourceText = perLook((node) => {
  if (!isTangled(node)) return node instanceof Comment ? '' : foldLetters(node.textContent ?? '');
  return childrenOf(node).map(sourceText).join('');
});

/** The buttons that have the words in their `value`, and their ancestors. */
const buttonsWithWords = perLook((/** @type {import('./words.js').Needle} */ needle) => {
  const holders = new Set();
  for (const button of textButtons(document)) {
    if (!needle.clue.test(foldLetters(buttonLabel(/** @type {HTMLInputElement} */ (button)) ?? ''))) continue;
    for (let /** @type {Element | null} */ each = button; each; each = parentOf(each)) holders.add(each);
  }
  return holders;
});

const textButtons = perLook((/** @type {Document} */ scope) => select(scope, TEXT_BUTTONS));

/** @type {(element: Element) => string} */
const markedText = perLook((element) => gather(element));

/**
 * @param {Element} element
 * @param {(element: Element) => boolean} [skip]
 * @returns {string}
 */
function gather(element, skip) {
  if (element instanceof HTMLInputElement)
    return element.type === 'image' ? '' : (buttonLabel(element) ?? '');
  if (element instanceof HTMLSelectElement)
    return [...element.selectedOptions].map((o) => o.label).join('\n');
  const style = styleOf(element);
  const folded = element instanceof HTMLDetailsElement && !element.open;
  const showsOwnText = style.visibility === 'visible' && !folded;
  let text = '';
  for (const child of childrenOf(element)) {
    if (child instanceof Text) text += showsOwnText ? spaced(child.data, style) : '';
    else if (child instanceof Element && !skip?.(child) && isShown(child)) {
      const gap = gapAround(child);
      const seam = child.previousSibling instanceof Element && !child.matches(EMPHASIS) ? SEAM : '';
      text += (gap || seam) + (skip ? gather(child, skip) : markedText(child)) + gap;
    }
  }
  return text;
}

/**
 * @param {string} text
 * @param {CSSStyleDeclaration} style
 */
function spaced(text, style) {
  if (!/\s\s|[^\S ]/.test(text)) return text;
  if (style.whiteSpaceCollapse === 'collapse') return text.replace(/\s+/g, ' ');
  return text.replaceAll('\n', KEPT_BREAK).replace(/[ \u00a0]/g, KEPT_SPACE);
}

/** @param {Element} element */
function isShown(element) {
  if (NO_TEXT.has(element.localName)) return false;
  if (!element.checkVisibility()) return styleOf(element).display === 'contents';
  return styleOf(element).opacity !== '0' && !isClippedAway(element);
}

/** @param {Element} element */
function gapAround(element) {
  if (element.localName === 'br') return KEPT_BREAK;
  const style = styleOf(element);
  const { display } = style;
  if (display === 'contents') return '';
  if (display === 'inline') return style.marginLeft !== '0px' || style.marginRight !== '0px' ? ' ' : '';
  return display.startsWith('inline') || display === 'table-cell' ? ' ' : '\n';
}
