// What can be asked about a match, whichever frame it is in, and this frame's answers to its parent.

import { FIELDS, heldBy, isEnabled, looksDisabled } from './controls.js';
import { find, idOfMatch } from './find.js';
import { throughFrame, withDoubt } from './frames.js';
import { tell } from './host.js';
import { anchoredIdOf, digest } from './ids.js';
import { isReady } from './loading.js';
import { addViewer, look, removeViewer, watchSizeOf } from './looks.js';
import { nameOf, squeeze } from './name.js';
import { CONTROLS, roleOf } from './role.js';
import { visibleText } from './text.js';
import { closest, encloses, focusedElement, select } from './tree.js';
import { centreOf, partInView } from './visibility.js';

/** @typedef {{element: string, role: string, name: string, text: string, row: string}} Label */

export const ROWS = 'tr,li,[role=row],[role=listitem],article,form,dialog,[role=dialog]';
/** How pages and icon sets mark a control that closes something and has no name. */
const CROSSES =
  '[class*=close i],[class*=dismiss i],[id*=close i],[data-testid*=close i],[data-dismiss],[data-bs-dismiss],' +
  '[class$=-x],[class*=-x-mark],[class*=xmark],.fa-times';

/**
 * @param {Match} match
 * @param {Detail} detail
 * @returns {unknown}
 */
export function detailOf({ element, far }, detail) {
  if (far && detail === 'focused') return far.detail && focusedElement() === element;
  if (far && detail === 'inView') {
    const point = far.detail ? throughFrame(element, /** @type {Point} */ (far.detail)) : null;
    return point && partInView(element, new DOMRect(point.x, point.y, 1, 1)) && point;
  }
  if (far) return far.detail;
  switch (detail) {
    case 'none':
      return null;
    case 'label':
      return labelOf(element);
    case 'enabled':
      return isEnabled(element) && !looksDisabled(element);
    case 'focused':
      return encloses(element, focusedElement());
    case 'inView': {
      const part = partInView(element);
      return part && centreOf(part);
    }
    case 'content':
      return contentDigest(element);
    case 'size': {
      watchSizeOf(element);
      const { width, height } = element.getBoundingClientRect();
      return `${Math.round(width)}x${Math.round(height)}`;
    }
    case 'prose':
      return squeeze(
        visibleText(element, (part) => part.matches(CONTROLS) && !isLinkInASentence(part)),
      ).slice(0, 2000);
  }
}

/** @param {Element} element */
function isLinkInASentence(element) {
  const sides = [element.previousSibling, element.nextSibling];
  return element.matches('a:not([role])') && sides.every((side) => side instanceof Text && side.data.trim());
}

/**
 * @param {Element} element
 * @returns {Label}
 */
export function labelOf(element) {
  const row = closest(element.parentElement, ROWS);
  const text = squeeze(visibleText(element)).slice(0, 200);
  const closes = !text && (element.matches(CROSSES) || element.querySelector(CROSSES) !== null);
  return {
    element: anchoredIdOf(element),
    role: roleOf(element),
    name: nameOf(element),
    text: closes ? 'close' : text,
    row: row && row.textContent.length < 2000 ? squeeze(visibleText(row)) : '',
  };
}

/**
 * A fingerprint of what the element shows. It ends in `…` while that looks like a placeholder.
 * @param {Element} element
 */
function contentDigest(element) {
  const text = visibleText(element);
  const values = [element, ...select(element, FIELDS)].map(heldBy);
  const pictures = [element, ...select(element, 'img')].map((each) => each.getAttribute('src'));
  const busy = /^.{0,40}(…|\.\.\.)$|^loading$/i.test(text) || closest(element, '[aria-busy=true]');
  return digest(JSON.stringify([text, values, pictures])) + (busy ? '…' : '');
}

/** @type {Record<string, Question>} */
let parentQuestions = {};
/** @type {Map<string, string>} */
const answersSent = new Map();

/**
 * Takes the parent's questions, and from now on tells it whenever an answer changes.
 * @param {Record<string, Question>} questions
 */
export function answerParent(questions) {
  parentQuestions = questions;
  for (const key of answersSent.keys()) if (!(key in questions)) answersSent.delete(key);
  if (Object.keys(questions).length) addViewer(sendAnswers);
  else removeViewer(sendAnswers);
  look();
}

function sendAnswers() {
  // A frame of another process learns its size some time after it has loaded.
  if (!isReady() || !innerWidth) return;
  /** @type {Record<string, FarMatch[]>} */
  const answers = {};
  for (const [key, { locator, detail }] of Object.entries(parentQuestions)) {
    const [matches, inDoubt] = withDoubt(() => find(locator, detail));
    if (inDoubt) continue;
    const answer = matches.map((match) => {
      const { rank, faint, behind, far } = match;
      return {
        id: idOfMatch(match),
        via: far?.via ?? locator,
        rank,
        faint,
        behind,
        detail: detailOf(match, detail),
      };
    });
    const json = JSON.stringify(answer);
    if (answersSent.get(key) !== json) answers[key] = answer;
    answersSent.set(key, json);
  }
  if (Object.keys(answers).length)
    tell('answers', { answers, blank: !document.body?.firstChild && location.href === 'about:blank' });
}

/** Makes the next answers complete, for a parent that has forgotten the earlier ones. */
export function forgetAnswers() {
  answersSent.clear();
}
