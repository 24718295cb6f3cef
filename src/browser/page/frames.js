// Questions to the frames below this document. The host carries them there, and brings the answers back
// whenever they change, so the top document can judge a locator across all frames, of any origin.

import { tell } from './host.js';
import { idOf, elementWithId } from './ids.js';
import { hasRested } from './looks.js';
import { perLook } from './memo.js';
import { encloses, select } from './tree.js';
import { isVisible } from './visibility.js';

/** How long a frame that is loading holds up an answer, by default. */
const LOADING_PATIENCE = 500;
/** How long a loaded frame may take to answer before it is taken to be hung. */
const REPLY_PATIENCE = 3000;

/**
 * @typedef {object} Link
 * @property {string | null} frameId The host's name for the frame, once it has told us.
 * @property {Map<string, FarMatch[]>} answers
 * @property {string} sent The keys of the questions that the frame has.
 * @property {boolean} loading
 * @property {number | null} silentSince
 */

/** @type {Map<Element, Link>} */
const links = new Map();
/** What each asker wanted to know when it last looked. @type {Map<number, Map<Element, Map<string, Question>>>} */
const questionsByAsker = new Map();
let asker = 0;
let patience = LOADING_PATIENCE;
let inDoubt = false;
let framesIgnored = false;

/**
 * The visible frames at or below `scope`.
 * @param {Element | Document} scope
 */
export function framesIn(scope) {
  const frames = framesIgnored ? [] : visibleFrames(document);
  return frames.length ? frames.filter((frame) => encloses(scope, frame)) : frames;
}

const visibleFrames = perLook((/** @type {Document} */ scope) =>
  select(scope, 'iframe,frame,object').filter((frame) => {
    if (!(/** @type {HTMLIFrameElement} */ (frame).contentWindow)) return false;
    return isVisible(frame) && frame.clientWidth > 1 && frame.clientHeight > 1;
  }),
);

/**
 * The frame's latest answer. Until there is one, the look is in doubt.
 * @param {Element} frame
 * @param {Question} question
 * @returns {FarMatch[]}
 */
export function askFrame(frame, question) {
  const key = `${asker} ${JSON.stringify(question)}`;
  const asked = questionsByAsker.get(asker) ?? new Map();
  questionsByAsker.set(asker, asked.set(frame, (asked.get(frame) ?? new Map()).set(key, question)));

  const link = linkTo(frame);
  const answer = link.loading ? undefined : link.answers.get(key);
  if (answer) return answer;
  link.silentSince ??= performance.now();
  if (!hasRested(link.silentSince, link.loading ? patience : REPLY_PATIENCE)) inDoubt = true;
  return [];
}

/**
 * Runs a look, and says whether a frame's answer was still missing.
 * @template T
 * @param {() => T} look
 * @param {number} loadingPatience
 * @returns {[T, boolean]}
 */
export function withDoubt(look, loadingPatience = LOADING_PATIENCE) {
  const outer = { inDoubt, patience };
  [inDoubt, patience] = [false, loadingPatience];
  try {
    return [look(), inDoubt];
  } finally {
    ({ inDoubt, patience } = outer);
  }
}

/**
 * Runs a look that cannot wait for answers, as if there were no frames.
 * @template T
 * @param {() => T} look
 */
export function withoutFrames(look) {
  framesIgnored = true;
  try {
    return look();
  } finally {
    framesIgnored = false;
  }
}

/**
 * The questions from now on replace those that the same asker had.
 * @param {number} id
 */
export function askAs(id) {
  asker = id;
  questionsByAsker.delete(id);
}

/** Sends each frame its questions, if they have changed. */
export function sendQuestions() {
  for (const [frame, link] of links) {
    if (!frame.isConnected) links.delete(frame);
    if (!link.frameId) continue;
    const questions = new Map(
      [...questionsByAsker.values()].flatMap((asked) => [...(asked.get(frame) ?? [])]),
    );
    const keys = [...questions.keys()].sort().join();
    if (keys === link.sent) continue;
    link.sent = keys;
    for (const key of link.answers.keys()) if (!questions.has(key)) link.answers.delete(key);
    tell('ask', { frame: link.frameId, questions: Object.fromEntries(questions) });
  }
}

/** @param {Element} frame */
function linkTo(frame) {
  let link = links.get(frame);
  if (!link) {
    link = { frameId: null, answers: new Map(), sent: '', loading: false, silentSince: null };
    links.set(frame, link);
    tell('link', { element: idOf(frame) });
  }
  return link;
}

/**
 * The host says which frame an element holds.
 * @param {{element: string, frame: string | null}} news
 */
export function linked({ element, frame }) {
  const owner = elementWithId(element);
  const link = owner && links.get(owner);
  if (link) Object.assign(link, { frameId: frame, loading: !frame });
}

/**
 * A frame has new answers, or has no document that could answer, or is gone.
 * @param {{frame: string, answers?: Record<string, FarMatch[]>, blank?: boolean, gone?: boolean}} news
 */
export function heard({ frame, answers, blank, gone }) {
  const owner = frameWithId(frame);
  const link = owner && links.get(owner);
  if (!link) return;
  if (gone) return void links.delete(owner);
  // A frame holds an empty document until its own arrives.
  const loading =
    !answers || (Boolean(blank) && /^(?!about:|javascript:)./.test(owner.getAttribute('src') ?? ''));
  if (!loading || !link.loading) link.silentSince = null;
  link.loading = loading;
  if (!answers) link.answers.clear();
  for (const [key, matches] of Object.entries(answers ?? {})) link.answers.set(key, matches);
}

/** @param {string} frameId */
export function frameWithId(frameId) {
  return [...links].find(([, link]) => link.frameId === frameId)?.[0] ?? null;
}

/** Forgets all frames, which come back from the back/forward cache with no questions. */
export function dropLinks() {
  links.clear();
}

/**
 * Where a point of a frame's viewport lies in this one's.
 * @param {Element} frame
 * @param {Point} point
 */
export function throughFrame(frame, { x, y }) {
  const box = frame.getBoundingClientRect();
  const { offsetWidth, offsetHeight } = /** @type {HTMLElement} */ (frame);
  const { paddingLeft, paddingTop } = getComputedStyle(frame);
  return {
    x: box.left + ((frame.clientLeft + parseFloat(paddingLeft) + x) * box.width) / offsetWidth,
    y: box.top + ((frame.clientTop + parseFloat(paddingTop) + y) * box.height) / offsetHeight,
  };
}
