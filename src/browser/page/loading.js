// When a document is ready to be judged and used: parsed, styled, and its scripts run.

import { forget } from './memo.js';

/** How long a style sheet that never comes holds the document up. */
const STYLE_PATIENCE = 2000;
/** How long a script gets to run once the network has nothing more for it. */
const SCRIPT_PATIENCE = 100;
/** How long after it is parsed a page gets to wire its buttons up. */
const YOUTH = 3000;

/** The scripts and style sheets that have loaded or failed. @type {WeakSet<EventTarget>} */
const arrived = new WeakSet();
/** @type {WeakMap<Element, number>} */
let noticedAt = new WeakMap();
let ready = false;
let readyAt = 0;

/** Whether the page may well be setting itself up still. */
export function isYoung() {
  return performance.now() - readyAt < YOUTH;
}

export function isReady() {
  return ready;
}

/**
 * Calls back once the page's own `DOMContentLoaded` listeners have run.
 * @param {() => void} callback
 */
export function whenReady(callback) {
  let parsed = false;
  ready = false;
  const finish = () => {
    if (ready) return;
    ready = true;
    readyAt = performance.now();
    forget();
    callback();
  };
  const check = () => {
    if (parsed && !ready && !isUnstyled()) finish();
  };
  const onParsed = () => {
    // A message, unlike a timer, is not held back while the page is loading or hidden.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      parsed = true;
      check();
      if (!ready) setTimeout(finish, STYLE_PATIENCE);
    };
    port2.postMessage(null);
  };
  const onArrival = (/** @type {Event} */ { target }) => {
    if (target instanceof HTMLScriptElement || target instanceof HTMLLinkElement) arrived.add(target);
    check();
  };
  document.addEventListener('load', onArrival, true);
  document.addEventListener('error', onArrival, true);
  if (document.readyState === 'complete') return finish();
  const [timing] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
  if (document.readyState === 'interactive' && timing?.domContentLoadedEventEnd) onParsed();
  addEventListener('DOMContentLoaded', onParsed, { capture: true, once: true });
  // A document whose parsing is stopped skips `DOMContentLoaded`, and `document.open` drops all listeners.
  document.addEventListener('readystatechange', () => document.readyState === 'complete' && onParsed());
  const fallback = setInterval(() => {
    if (document.readyState !== 'complete' && !ready) return;
    clearInterval(fallback);
    finish();
  }, 250);
}

/** Without its style sheets, a page shows what it means to hide. */
function isUnstyled() {
  if (document.readyState === 'complete') return false;
  return [...document.querySelectorAll('link[rel=stylesheet i][href]:not([href=""],[disabled])')].some(
    (link) =>
      link instanceof HTMLLinkElement && !arrived.has(link) && !link.sheet && matchMedia(link.media).matches,
  );
}

/** The milliseconds still to give to scripts that have been asked for and have not run. */
export function timeForScripts() {
  const now = performance.now();
  let left = 0;
  for (const script of document.scripts) {
    if (!script.async || !script.src || arrived.has(script) || script.noModule) continue;
    if (!/^$|module|script/i.test(script.type)) continue;
    if (!noticedAt.has(script)) noticedAt.set(script, now);
    left = Math.max(left, (noticedAt.get(script) ?? now) + SCRIPT_PATIENCE - now);
  }
  return left;
}

/** The host has seen scripts arrive, so they get their time to run anew. */
export function expectScripts() {
  noticedAt = new WeakMap();
}
