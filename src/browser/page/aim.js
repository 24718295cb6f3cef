// Waiting until a target is ready for input: found, enabled, still and on top.

import {
  CHECKABLES,
  controlFor,
  FIELDS,
  fieldsGivenSecrets,
  formAround,
  isChecked,
  isEnabled,
  isReadOnly,
  looksDisabled,
} from './controls.js';
import { labelOf } from './details.js';
import { selectPlan } from './dropdown.js';
import { explained, sketch } from './explain.js';
import { leaveFilledField, wipedFields } from './filled.js';
import { framesIn, frameWithId, throughFrame } from './frames.js';
import { detailOf } from './details.js';
import { find } from './find.js';
import { hadClick, restingPointIn, standGuard } from './guard.js';
import { IS_TOP } from './host.js';
import { idOf } from './ids.js';
import { expectScripts, isYoung, timeForScripts } from './loading.js';
import { done, hasRested, lookIn, until, waiting } from './looks.js';
import { styleOf } from './memo.js';
import { isFloating, modalHiding } from './modal.js';
import { stillnessTest } from './motion.js';
import { labelsOf, nameOf } from './name.js';
import { blockingLayer, hadInput, layerOf } from './overlay.js';
import { boxesOf, isHitOn, reach } from './reach.js';
import { isEditingHost, roleOf } from './role.js';
import { coveredBy, farOutcome, soleTarget } from './target.js';
import { visibleText } from './text.js';
import { closest, encloses, focusedElement, parentOf, select } from './tree.js';
import { centreOf, isVisible, partInView } from './visibility.js';
import { stage } from './watches.js';

/**
 * How the host is to go on, once the target is ready.
 * @typedef {'pointer' | 'keys' | 'script' | 'editor' | 'slider' | 'dropdown' | 'list' | 'files' | 'nothing'} Way
 * @typedef {{element: Element, way: Way}} Plan
 */

/** The element that had the focus before wiped fields were filled again. @type {Element | null} */
let focusToRestore = null;

/** @param {AimErrand} errand */
export async function aim(errand) {
  const began = performance.now() - errand.waited;
  const isStill = stillnessTest();
  let scrolled = false;
  if (errand.afterScripts) expectScripts();
  await stage(errand.ticket, errand.arm);

  const step = () => {
    const wiped = errand.refill ? wipedFields() : [];
    if (wiped.length) {
      if (errand.intent === 'press') focusToRestore ??= focusedElement();
      return /** @type {Outcome} */ ({ is: 'wiped', tickets: wiped });
    }
    const target =
      errand.intent === 'press'
        ? keyTarget()
        : soleTarget(errand, ({ element }) => hoverToReveal(errand, element));
    if (!(target instanceof Element)) return target;
    const patient = !hasRested(began, errand.patience);
    const plan = planFor(errand, target, patient);
    if ('is' in plan) return plan;
    const scripts = patient ? timeForScripts() : 0;
    if (scripts > 0) {
      lookIn(scripts);
      return waiting('a script was still loading');
    }

    let { element, way } = plan;
    const byPointer = way === 'pointer' || way === 'dropdown';
    let point;
    if (errand.intent !== 'press' && way !== 'nothing' && way !== 'list' && isVisible(element)) {
      const accepts = (/** @type {Element} */ hit) =>
        errand.intent === 'drop' || isHitOn(element, hit) || (!byPointer && isDecoration(hit, element));
      const reached = reach(element, accepts);
      // The browser routes input by where frames were last drawn, so a scroll has to be drawn first.
      scrolled ||= Boolean(reached.scrolled) && framesIn(document).length > 0;
      if (byPointer && patient && !isStill(element, scrolled || errand.swallowed > 1))
        return waiting('it kept moving');
      // A label may be all link, with its box drawn outside it.
      const boxed = element instanceof HTMLLabelElement && /check/.test(errand.intent) && element.control;
      if (boxed && !reached.point && encloses(element, reached.cover ?? null))
        [element, way] = [boxed, 'script'];
      else if (!reached.point) return outOfReach(errand, element, reached.cover);
      const resting = byPointer && !errand.hovered && restingPointIn(element);
      if (resting) return /** @type {Outcome} */ ({ is: 'hover', point: resting });
      ({ point } = reached);
    }
    if (errand.isSecret) fieldsGivenSecrets.add(element);
    if (errand.intent !== 'drop') standGuard(errand, target, element);
    return done({
      way,
      point,
      element: idOf(element),
      bare: needsListener(errand, element),
      aim: describeAim(errand, target),
    });
  };
  return explained(errand, await until(errand, step));
}

/**
 * Whether this is the first click in a young page, on a button that does nothing unless a script listens.
 * @param {AimErrand} errand
 * @param {Element} element
 */
function needsListener({ intent }, element) {
  if (intent !== 'click' || hadClick() || !IS_TOP || !isYoung() || element.getRootNode() !== document)
    return false;
  const native =
    'a[href]:not([href="#"]),form :is(button,input):not([type=button]),summary,label,[popovertarget],[commandfor],[form]';
  return /^(button|link|tab|menuitem)$/.test(roleOf(element)) && !element.closest(native);
}

/**
 * Carries a point of a frame into this document, and makes sure that nothing here lies over it.
 * @param {Errand & {frame: string, point: Point}} errand
 */
export function pass(errand) {
  const began = performance.now() - errand.waited;
  const isStill = stillnessTest();
  let scrolled = false;
  return until(errand, () => {
    const frame = frameWithId(errand.frame);
    if (!frame || !isVisible(frame)) return { is: 'late', why: 'its frame is hidden' };
    const spot = () => {
      const { x, y } = throughFrame(frame, errand.point);
      return [new DOMRect(x, y, 1, 1)];
    };
    const reached = reach(frame, (hit) => hit === frame, spot);
    scrolled ||= Boolean(reached.scrolled);
    if (performance.now() - began < errand.patience && !isStill(frame, scrolled))
      return waiting('its frame kept moving');
    if (reached.point) return done(reached.point);
    return reached.cover
      ? coveredBy(errand, layerOf(reached.cover, frame))
      : waiting('its frame cannot be scrolled into view');
  });
}

/**
 * Keys go where the focus is.
 * @returns {Element | Outcome | Waiting}
 */
function keyTarget() {
  if (focusToRestore instanceof HTMLElement && focusToRestore.isConnected) focusToRestore.focus();
  focusToRestore = null;
  const focused = focusedElement() ?? document.documentElement;
  if (!framesIn(focused).includes(focused)) return focused;
  /** @type {Locator} */
  const roots = {
    by: 'within',
    outer: { by: 'element', id: idOf(focused) },
    inner: { by: 'css', selector: ':root' },
  };
  const far = find(roots, 'focused').findLast((match) => detailOf(match, 'focused'))?.far;
  return far ? farOutcome(far) : waiting('the frame that has the focus was still loading');
}

/**
 * Which element gets the input and how, once it can take it.
 * @param {AimErrand} errand
 * @param {Element} target
 * @param {boolean} patient
 * @returns {Plan | Outcome | Waiting}
 */
function planFor(errand, target, patient) {
  const { intent } = errand;
  if (intent === 'press') return { element: target, way: 'keys' };
  if (intent === 'hover' || intent === 'drop') return { element: target, way: 'pointer' };
  const selector = {
    fill: FIELDS,
    type: FIELDS,
    select: FIELDS,
    check: CHECKABLES,
    uncheck: CHECKABLES,
    upload: 'input[type=file]',
  };
  const control =
    intent in selector ? controlFor(target, selector[/** @type {keyof selector} */ (intent)]) : null;
  const element = control ?? target;
  const unfit = (/** @type {string} */ what) =>
    /** @type {Outcome} */ ({ is: 'failed', why: `${sketch(labelOf(element))} ${what}` });

  if (intent === 'check' || intent === 'uncheck') {
    if (!control) return unfit('is no checkbox, radio button or switch. Use Click');
    if (isChecked(control) === (intent === 'check')) return { element, way: 'nothing' };
    if (intent === 'uncheck' && roleOf(control) === 'radio')
      return unfit('cannot be unchecked. Check another of its group');
  }
  if (!isEnabled(element) || (patient && looksDisabled(element))) {
    if (errand.refill) leaveFilledField();
    return waiting('it is disabled');
  }
  switch (intent) {
    case 'fill':
    case 'type':
      // Some forms keep a field read-only until it has the focus, to ward off autofill.
      if (isReadOnly(element) && !element.hasAttribute('onfocus')) return waiting('it is read-only');
      return (
        textPlan(element, intent) ??
        unfit(`takes no text.${element.matches('select,[role=combobox]') ? ' Use Select' : ''}`)
      );
    case 'select':
      return selectPlan(element, errand.option ?? []);
    case 'upload':
      return { element, way: control ? 'files' : 'pointer' };
    default:
      return { element: standInFor(element), way: 'pointer' };
  }
}

/**
 * @param {Element} field
 * @param {'fill' | 'type'} intent
 * @returns {Plan | null}
 */
function textPlan(field, intent) {
  const element = isEditingHost(field)
    ? field
    : (select(field, 'input,textarea,[contenteditable]').find(isVisible) ?? field);
  if (
    element.matches('input:is([type=checkbox],[type=radio],[type=file],[type=submit],[type=button]),select')
  )
    return null;
  if (intent === 'type')
    return element instanceof HTMLElement && (element.tabIndex >= 0 || element.isContentEditable)
      ? { element, way: 'keys' }
      : null;
  if (element.matches('input,textarea')) return { element, way: 'script' };
  if (element instanceof HTMLElement && element.isContentEditable) return { element, way: 'editor' };
  return element.matches('[aria-valuenow]') ? { element, way: 'slider' } : null;
}

/**
 * What a person clicks to work a control that the page has hidden and drawn anew.
 * @param {Element} control
 */
function standInFor(control) {
  if (!control.matches('input,select')) return control;
  const { width, height } = control.getBoundingClientRect();
  const hittable = width > 1 && height > 1 && styleOf(control).pointerEvents !== 'none';
  if (isVisible(control) && hittable) return control;
  return labelsOf(control).find(isVisible) ?? parentOf(control) ?? control;
}

/**
 * A placeholder or floating label that lies over a field, and is no bigger than it.
 * @param {Element} hit
 * @param {Element} field
 */
function isDecoration(hit, field) {
  if (encloses(hit, field)) return !closest(hit, '[aria-busy=true]');
  const layer = layerOf(hit, field);
  const [over, own] = [layer.getBoundingClientRect(), field.getBoundingClientRect()];
  return (
    styleOf(layer).position !== 'fixed' &&
    over.height <= own.height * 2 + 16 &&
    !layer.matches('[role=listbox],[role=menu]')
  );
}

/**
 * Buttons in rows and cards are often transparent until the pointer is over them.
 * @param {AimErrand} errand
 * @param {Element} element
 * @returns {Outcome | null}
 */
function hoverToReveal(errand, element) {
  const transparent = !element.checkVisibility({ opacityProperty: true });
  if (errand.hovered || !transparent || !boxesOf(element)[0].width || element.getAnimations().length)
    return null;
  const { point } = reach(element, (hit) => encloses(element, hit) || encloses(hit, element));
  return point ? { is: 'hover', point } : null;
}

/**
 * @param {AimErrand} errand
 * @param {Element} element
 * @param {Element | undefined} cover
 * @returns {Outcome | Waiting}
 */
function outOfReach(errand, element, cover) {
  lookIn(50);
  if (!cover) return waiting('it cannot be scrolled into view');
  if (encloses(cover, element)) {
    const blocker = styleOf(document.body).pointerEvents === 'none' && blockingLayer();
    return blocker ? coveredBy(errand, blocker) : waiting('it does not take clicks');
  }
  if (encloses(element, cover)) return waiting(`a click on it would go to ${sketch(labelOf(cover))}`);
  const layer = layerOf(cover, element);
  const part = partInView(element);
  if (
    part &&
    hadInput() &&
    isFloating(layer) &&
    styleOf(layer).position !== 'fixed' &&
    !modalHiding(element)
  ) {
    // A tooltip, a hover menu or a field's suggestions go when the pointer and the focus leave.
    const focused = focusedElement();
    const suggesting =
      focused instanceof HTMLInputElement && focused !== element && !encloses(layer, focused);
    if (suggesting && errand.locator.by !== 'option' && !closest(element, '[role=listbox],[role=menu]'))
      focused.blur();
    if (!errand.hovered)
      return { is: 'hover', point: layer.matches(':hover') ? { x: 0, y: 0 } : centreOf(part) };
  }
  return coveredBy(errand, layer);
}

/**
 * @param {AimErrand} errand
 * @param {Element} element
 */
function describeAim(errand, element) {
  const isPage = element === document.body || element === document.documentElement;
  return {
    // A sandboxed frame has no origin of its own.
    origin: window.origin === 'null' ? location.origin : window.origin,
    role: roleOf(element),
    name: nameOf(element) || (isPage || element.matches(FIELDS) ? '' : visibleText(element).slice(0, 200)),
    form: errand.withForm ? formAround(element) : [],
  };
}
