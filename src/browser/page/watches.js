// The armed signals: each is judged in every look, and the host is told what has changed.

import { detailOf } from './details.js';
import { counts, find, idOfMatch, validate } from './find.js';
import { framesIn, withDoubt } from './frames.js';
import { IS_TOP, tell } from './host.js';
import { digest } from './ids.js';
import { isReady } from './loading.js';
import {
  addViewer,
  done,
  hasRested,
  lastChangeAt,
  look,
  lookFurther,
  lookIn,
  removeViewer,
  until,
  waiting,
} from './looks.js';
import { overlayOfModal } from './overlay.js';
import { newTraffic, traffic } from './traffic.js';
import { lineageOf, shadowRoots } from './tree.js';
import { fitOf, matchesWhole, needleOf } from './words.js';

/** How long the page and the network must rest to be idle. */
const IDLE_QUIET = 300;
const STORE_INTERVAL = 50;
/** A frame that is still loading may yet show what is thought to be hidden. */
const HIDDEN_PATIENCE = 5000;

/**
 * @typedef {object} Watch
 * @property {number} id
 * @property {Probe} probe
 * @property {'staged' | 'starting' | 'live'} phase
 * @property {number} since
 * @property {boolean} [told] The last value that the host was given.
 * @property {boolean} [flashed] It held before the document was ready.
 * @property {Map<string, Node | null>} known For `appears`: the matches that are not news, with a neighbour of each.
 * @property {string} [baseline] For `changes` and `resizes`.
 * @property {boolean} [inherited] The baseline is final: taken at arming, here or in an earlier document.
 * @property {{digest: string, since: number, steps: number}} [candidate] What `changes` may settle on.
 * @property {() => boolean} [fetching]
 * @property {string} [maskedBy]
 * @property {AbortController} [listening]
 */

/** @type {Map<number, Watch>} */
const watches = new Map();

/**
 * Gets watches ready to start, so that the frames have answered by then.
 * @param {number} ticket
 * @param {Armed[]} armed
 */
export async function stage(ticket, armed) {
  for (const { probe } of armed) if (typeof probe.of === 'object' && 'by' in probe.of) validate(probe.of);
  if (!IS_TOP || !armed.length || !framesIn(document).length) return;
  for (const each of armed) if (!watches.has(each.id)) add(each, 'staged');
  look(judgeAll);
  await framesCaughtUp(ticket);
}

/**
 * Starts watches. What holds now is reported as holding from before.
 * @param {Armed[]} armed
 */
export function start(armed) {
  const fresh = armed.filter(({ id }) => (watches.get(id)?.phase ?? 'staged') === 'staged');
  for (const each of fresh) add(each, isReady() ? 'starting' : 'live');
  if (fresh.length) look(judgeAll);
}

/**
 * Makes these the watches of a new document, in which everything is news.
 * @param {Armed[]} armed
 */
export function inherit(armed) {
  unwatch(
    [...watches.values()]
      .filter((watch) => watch.phase === 'live' && !armed.some(({ id }) => id === watch.id))
      .map(({ id }) => id),
  );
  for (const each of armed) {
    const watch = watches.get(each.id) ?? add(each, 'live');
    if (watch && each.baseline && !watch.inherited)
      Object.assign(watch, { baseline: each.baseline, inherited: true });
  }
  if (isReady()) look();
}

/** @param {number[]} ids */
export function unwatch(ids = [...watches.keys()]) {
  for (const id of ids) {
    const watch = watches.get(id);
    watch?.listening?.abort();
    watches.delete(id);
  }
  if (!watches.size) removeViewer(judgeAll);
}

/** @param {number[]} ids */
export function unstage(ids) {
  unwatch(ids.filter((id) => watches.get(id)?.phase === 'staged'));
}

/**
 * Resolves once every frame has looked again and its answers are in.
 * @param {number} ticket
 */
export function framesCaughtUp(ticket) {
  return until({ ticket, timeout: 4000 }, () => done(find({ by: 'css', selector: ':not(*)' }).length));
}

/**
 * Whether each condition holds now.
 * @param {{ticket: number, timeout: number, probes: Probe[]}} errand
 */
export function holdNow(errand) {
  const since = performance.now();
  return until(errand, () => {
    // Quiet can only be seen by watching for a moment.
    if (errand.probes.some(({ kind }) => kind === 'idle') && !hasRested(since, IDLE_QUIET)) {
      return waiting('the page was not watched for long enough');
    }
    return done(
      errand.probes.map((probe) => judge({ id: 0, probe, phase: 'live', since, known: new Map() })),
    );
  });
}

/**
 * @param {Armed} armed
 * @param {Watch['phase']} phase
 */
function add({ id, probe }, phase) {
  if (!IS_TOP && probe.kind !== 'pageEvent') return null;
  /** @type {Watch} */
  const watch = { id, probe, phase, since: performance.now(), known: new Map() };
  watches.set(id, watch);
  if (probe.kind !== 'pageEvent') addViewer(judgeAll);
  else if (phase !== 'staged') {
    const { signal } = (watch.listening = new AbortController());
    // An event may stay inside its shadow root.
    for (const root of [window, ...shadowRoots()]) {
      const hear = (/** @type {Event} */ { composed }) =>
        (root === window || !composed) && tell('readings', { readings: [[id, true]] });
      root.addEventListener(probe.of, hear, { capture: true, signal });
    }
  }
  return watch;
}

function judgeAll() {
  /** @type {Record<'before' | 'flashes' | 'readings', [number, boolean][]>} */
  const news = { before: [], flashes: [], readings: [] };
  for (const watch of watches.values()) {
    const { id, probe, phase } = watch;
    const isEvent = /^(appears|changes|resizes)$/.test(probe.kind);
    if (probe.kind === 'pageEvent' || (!isReady() && !/^(visible|appears)$/.test(probe.kind))) continue;
    const [holds, inDoubt] = withDoubt(
      () => judge(watch),
      probe.kind === 'hidden' ? HIDDEN_PATIENCE : undefined,
    );
    if (phase === 'staged') continue;
    watch.phase = 'live';
    if (!isReady()) {
      watch.flashed ||= holds;
      continue;
    }
    if (watch.flashed && !holds) news.flashes.push([id, true]);
    watch.flashed = false;
    if (isEvent) {
      if (holds && phase === 'live') news.readings.push([id, true]);
      continue;
    }
    const value = holds && !(inDoubt && probe.kind === 'hidden');
    if (phase === 'starting') news.before.push([id, holds]);
    if (value !== (phase === 'starting' ? holds : watch.told)) news.readings.push([id, value]);
    watch.told = value;
  }
  if (news.before.length) tell('before', { readings: news.before });
  for (const readings of [news.flashes, news.readings]) if (readings.length) tell('readings', { readings });
}

/**
 * Whether a condition holds, or an event has just happened.
 * @param {Watch} watch
 * @returns {boolean}
 */
function judge(watch) {
  const { probe } = watch;
  switch (probe.kind) {
    case 'visible':
      return anyCounts(watch, find(probe.of));
    case 'hidden':
      return find(probe.of).every((match) => match.faint);
    case 'enabled':
    case 'focused':
    case 'inView': {
      const detail = probe.kind;
      return anyCounts(
        watch,
        find(probe.of, detail).filter((match) => detailOf(match, detail)),
      );
    }
    case 'appears':
      return hasAppeared(
        watch,
        find(probe.of).filter((match) => !match.faint),
      );
    case 'changes':
      return hasSettledAnew(watch, probe.of);
    case 'resizes':
      return hasResized(watch, probe.of);
    case 'url':
      return urlForms().some((url) => matchesWhole(probe.of, url));
    case 'title':
      return fitOf(needleOf(probe.of), document.title) > 0;
    case 'store':
      // The host has put a listener into the page's own world, which cancels the event if the expression holds.
      lookIn(STORE_INTERVAL);
      return !dispatchEvent(new Event(`rutter:store ${probe.of}`, { cancelable: true }));
    case 'idle':
      return hasRested(Math.max(watch.since, lastChangeAt(), traffic.changedAt), IDLE_QUIET) && !traffic.open;
    case 'pageEvent':
      return false;
  }
}

/** The address as it is, and as a person would write it. */
function urlForms() {
  const { href, origin } = location;
  const forms = href === `${origin}/` ? [href, origin] : [href];
  try {
    return [
      ...forms,
      decodeURI(href),
      decodeURIComponent(href),
      decodeURIComponent(href.replace(/(?<=\?.*)\+/g, ' ')),
    ];
  } catch {
    return forms;
  }
}

/**
 * Whether any match counts. If only a modal dialog keeps one from it, the host is told.
 * @param {Watch} watch
 * @param {Match[]} matches
 */
function anyCounts(watch, matches) {
  if (matches.some(counts)) return true;
  if (watch.probe.kind === 'visible' && !matches.length) lookFurther();
  const modal = matches.find((match) => !match.faint)?.behind;
  if (!modal) watch.maskedBy = undefined;
  else if (watch.id && watch.phase === 'live' && isReady()) {
    const [overlay, inDoubt] = withDoubt(() => overlayOfModal(modal, 2000));
    if (overlay && !inDoubt && overlay.id !== watch.maskedBy) {
      watch.maskedBy = overlay.id;
      tell('masked', { watch: watch.id, overlay });
    }
  }
  return false;
}

/**
 * @param {Watch} watch
 * @param {Match[]} matches
 */
function hasAppeared(watch, matches) {
  const before = watch.known;
  if (!isReady()) return matches.some(counts);
  const ids = new Set(matches.map(idOfMatch));
  let fresh = watch.phase === 'live' ? matches.filter((match) => !before.has(idOfMatch(match))) : [];
  // A match that left together with its surroundings, as another came, was only drawn again.
  const redrawn = [...before].filter(
    ([id, neighbour]) => !ids.has(id) && neighbour && !neighbour.isConnected,
  );
  if (fresh.length <= redrawn.length) fresh = [];
  const stillNews = new Set(fresh.filter((match) => match.behind));
  watch.known = new Map();
  for (const match of matches) {
    const id = idOfMatch(match);
    if (!stillNews.has(match))
      watch.known.set(id, before.get(id) ?? (match.far ? null : neighbourOf(match.element)));
  }
  return anyCounts(watch, fresh);
}

/**
 * The nearest thing with words of its own beside the element, or beside the toast that it is part of.
 * @param {Element} element
 */
function neighbourOf(element) {
  const toast = element.closest('[role=alert],[role=status]') ?? element;
  for (const each of lineageOf(toast)) {
    const sides = [each.previousElementSibling, each.nextElementSibling];
    const neighbour = sides.find(
      (side) => side && !side.matches('script,style') && side.textContent.trim().length > 1,
    );
    if (neighbour) return neighbour;
  }
  return null;
}

/**
 * @param {Watch} watch
 * @param {Locator} locator
 */
function hasSettledAnew(watch, locator) {
  const [shown, inDoubt] = withDoubt(() =>
    find(locator, 'content')
      .filter((match) => !match.faint)
      .map((match) => detailOf(match, 'content'))
      .join(),
  );
  const current = digest(shown);
  const fetching = (watch.fetching ??= newTraffic())();
  if (watch.phase !== 'live' || watch.baseline === undefined) {
    watch.baseline = current;
    if (watch.phase === 'starting') noteBaseline(watch);
    return false;
  }
  if (current === watch.baseline || !shown || inDoubt) {
    watch.candidate = undefined;
    return false;
  }
  if (watch.candidate?.digest !== current) {
    watch.candidate = { digest: current, since: performance.now(), steps: (watch.candidate?.steps ?? 0) + 1 };
  }
  // What has changed more than once is on the move, and what waits for the network is a stopgap.
  const { since, steps } = watch.candidate;
  const quiet = fetching || shown.includes('…') ? 3000 : steps > 2 ? 250 : 60;
  if (!hasRested(since, quiet) || !hasRested(Math.min(traffic.changedAt, since + 3000), 30)) return false;
  Object.assign(watch, { baseline: current, candidate: undefined });
  noteBaseline(watch);
  return true;
}

/**
 * The host hands the baseline on to the next document.
 * @param {Watch} watch
 */
function noteBaseline(watch) {
  watch.inherited = true;
  tell('baseline', { watch: watch.id, baseline: watch.baseline });
}

/**
 * @param {Watch} watch
 * @param {Locator} locator
 */
function hasResized(watch, locator) {
  const size = find(locator, 'size')
    .map((match) => detailOf(match, 'size'))
    .join();
  const before = watch.baseline;
  if (size) watch.baseline = size;
  return Boolean(size && before) && size !== before;
}
