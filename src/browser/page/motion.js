// Whether an element stands still. Frames are waited for only when there is a sign that it may not.

import { onNextFrame } from './host.js';
import { look, lookIn } from './looks.js';
import { encloses, lineageOf } from './tree.js';

/** An animation with more than this many milliseconds to go is judged by what it does, not waited out. */
const LONG_ANIMATION = 3000;
/** How long an element must keep its place. A script that moves it by a timer skips frames. */
const REST = 32;
const REST_AFTER_MOVING = 80;
const MOVES =
  /^(transform|translate|scale|rotate|offset\w+|inset|top|left|right|bottom|margin|padding|(m\w\w)?[wW]idth|(m\w\w)?[hH]eight|flex|grid)/;
/** What scripts write into `style`, frame after frame, to move something. */
const SCRIPTED =
  /(^|;)\s*(transform|translate|top|left|right|bottom|margin-(top|left|right)|opacity)\s*:|overflow: hidden;.*height|height:.*overflow: hidden/;

/** The inline styles that were found to be at rest. @type {WeakMap<Element, string>} */
const restingStyles = new WeakMap();

/** Returns a test for stillness, to be called in each look. It asks for the looks that it needs. */
export function stillnessTest() {
  let seen = { box: '', frames: 0, at: 0, rest: 0 };
  let counting = false;
  /**
   * @param {Element} element
   * @param {boolean} suspect Whether to compare frames in any case.
   */
  return (element, suspect) => {
    const lineage = lineageOf(element);
    const moving = animationsAround(lineage).filter(changesLayout);
    const own = moving.filter((animation) => lineage.some((each) => each === targetOf(animation)));
    if (own.some(endsSoon)) return false;
    const scripted = lineage.filter((each) => {
      const style = each.getAttribute('style');
      return style && restingStyles.get(each) !== style && SCRIPTED.test(style);
    });
    if (
      !suspect &&
      !scripted.length &&
      !moving.some((each) => mayPush(each) || (own.includes(each) && !isEndless(each)))
    )
      return true;

    const { x, y, width, height } = element.getBoundingClientRect();
    const box = [x, y, width, height].join();
    if (box !== seen.box)
      seen = { box, frames: 0, at: performance.now(), rest: seen.box ? REST_AFTER_MOVING : REST };
    if (seen.frames >= 2 && performance.now() - seen.at > seen.rest) {
      for (const each of scripted) restingStyles.set(each, each.getAttribute('style') ?? '');
      return true;
    }
    if (!counting) {
      counting = true;
      onNextFrame(() => {
        counting = false;
        seen.frames++;
        look();
      });
    }
    return false;
  };
}

/**
 * Whether the element, or something around or in it, is fading or moving and will soon have done.
 * @param {Element} element
 */
export function isAnimated(element) {
  return animationsAround(lineageOf(element)).some((animation) => {
    const target = targetOf(animation);
    const related = target && (encloses(target, element) || encloses(element, target));
    return (
      related &&
      (changesLayout(animation) || properties(animation).includes('opacity')) &&
      endsSoon(animation)
    );
  });
}

/** @param {Element[]} lineage */
function animationsAround(lineage) {
  const trees = new Set(lineage.map((each) => /** @type {Document | ShadowRoot} */ (each.getRootNode())));
  return [...trees]
    .flatMap((tree) => tree.getAnimations())
    .filter(({ playState }) => playState === 'running');
}

/** @param {Animation} animation */
function targetOf({ effect }) {
  return effect instanceof KeyframeEffect && !effect.pseudoElement ? effect.target : null;
}

/** @param {Animation} animation */
function properties({ effect }) {
  return effect instanceof KeyframeEffect ? effect.getKeyframes().flatMap(Object.keys) : [];
}

/** @param {Animation} animation */
function changesLayout(animation) {
  return properties(animation).some((property) => MOVES.test(property));
}

/**
 * Whether it can move other elements than its own, as an accordion that opens does.
 * @param {Animation} animation
 */
function mayPush(animation) {
  return properties(animation).some((property) =>
    /[hH]eight$|[wW]idth$|^(margin|padding|flex|grid)/.test(property),
  );
}

/** @param {Animation} animation */
function isEndless({ effect }) {
  return effect?.getComputedTiming().endTime === Infinity;
}

/**
 * If so, there will be a look when it has ended.
 * @param {Animation} animation
 */
function endsSoon({ effect, currentTime, playbackRate, timeline }) {
  const left = (Number(effect?.getComputedTiming().endTime) - Number(currentTime)) / playbackRate;
  if (!(timeline instanceof DocumentTimeline && left > 0 && left < LONG_ANIMATION)) return false;
  lookIn(left);
  return true;
}
