// Accessible names, by the W3C accname algorithm and HTML's mapping to it.

import { perLook, styleOf } from './memo.js';
import { isEditingHost, roleOf, takesNameFromContent } from './role.js';
import { childrenOf, isTangled, referencedBy, rootOf } from './tree.js';

/**
 * @typedef {object} Walk
 * @property {Element} root The element being named.
 * @property {Set<Element>} seen
 * @property {boolean} referenced Inside `aria-labelledby`, which is not followed twice.
 * @property {boolean} withHidden A label that is itself hidden counts in full.
 * @property {boolean} withIcons
 */

export const nameOf = perLook((/** @type {Element} */ element) => computeName(element, true));

/**
 * The name without what pictures and icon fonts add to it.
 * @param {Element} element
 */
export function nameWithoutIcons(element) {
  return computeName(element, false);
}

/**
 * The text of each of a control's `label` elements.
 * @param {Element} control
 * @param {Element[]} labels
 */
export function labelTexts(control, labels = labelsOf(control)) {
  const walk = { root: control, seen: new Set([control]), referenced: false, withIcons: false };
  return labels.map((label) => squeeze(alternative(label, { ...walk, withHidden: isUnrendered(label) })));
}

/**
 * `element.labels` searches the whole document for each control; this does so once for all.
 * @param {Element} control
 */
export function labelsOf(control) {
  return labelsByControl(rootOf(control)).get(control) ?? [];
}

const labelsByControl = perLook((/** @type {Node} */ root) => {
  /** @type {Map<Element, Element[]>} */
  const labels = new Map();
  for (const label of /** @type {ParentNode} */ (root).querySelectorAll('label')) {
    const { control } = label;
    if (control) labels.set(control, [...(labels.get(control) ?? []), label]);
  }
  return labels;
});

/**
 * Text that holds every word of the name but those from CSS, at a fraction of the cost, since it needs no
 * styles. `null` if there is no telling.
 * @param {Element} element
 * @returns {string | null}
 */
export function roughName(element) {
  if (isTangled(element)) return null;
  let text = element.textContent + namingAttributes(element);
  if (element.firstElementChild) {
    for (const part of element.querySelectorAll(NAMING_PARTS)) text += namingAttributes(part);
  }
  if (LABELABLE.has(element.localName)) {
    for (const label of labelsOf(element)) {
      if (isTangled(label)) return null;
      text += label.textContent + namingAttributes(label);
      for (const part of label.querySelectorAll(NAMING_PARTS)) text += namingAttributes(part);
    }
  }
  return text.includes(UNKNOWN) ? null : text;
}

const UNKNOWN = '\0';
const LABELABLE = new Set(['input', 'select', 'textarea', 'button', 'output', 'meter', 'progress']);
const NAMING_PARTS = '[alt],[title],[aria-label],[aria-labelledby],[aria-valuenow],input';
const NAMING_ATTRIBUTES = /^(alt|title|label|(aria-|data-)?placeholder|aria-label|aria-value(now|text))$/;

/** @param {Element} element */
function namingAttributes(element) {
  let text = element instanceof HTMLInputElement ? ` ${buttonLabel(element) ?? element.value}` : '';
  if (!element.hasAttributes()) return text;
  for (const attribute of element.getAttributeNames()) {
    if (attribute === 'aria-labelledby') return UNKNOWN;
    if (NAMING_ATTRIBUTES.test(attribute)) text += ` ${element.getAttribute(attribute)}`;
  }
  return text;
}

/**
 * @param {Element} root
 * @param {boolean} withIcons
 */
function computeName(root, withIcons) {
  return squeeze(
    alternative(root, { root, seen: new Set(), referenced: false, withHidden: false, withIcons }),
  );
}

/** @param {string} text */
export function squeeze(text) {
  return text.replace(/\s+/g, ' ').trim();
}

/**
 * The text alternative of one element.
 * @param {Element} element
 * @param {Walk} walk
 * @returns {string}
 */
function alternative(element, walk) {
  if (walk.seen.has(element)) return '';
  const isRoot = element === walk.root;
  if (!isRoot && !walk.withHidden && isUnrendered(element)) return '';
  if (!isRoot && !walk.withIcons && isIcon(element)) return '';

  const labelledBy = walk.referenced ? [] : labellingElements(element);
  const referenced = labelledBy
    .map((label) => alternative(label, { ...walk, referenced: true, withHidden: isUnrendered(label) }))
    .join(' ');
  if (referenced.trim()) return referenced;
  walk.seen.add(element);

  const role = roleOf(element);
  const value = isRoot ? null : embeddedValue(element, role);
  if (value !== null) return value;
  const label = element.getAttribute('aria-label')?.trim() || (role !== 'none' && nativeLabel(element, walk));
  if (label) return label;
  if (element.matches('img[alt=""]')) return '';
  if (!isRoot && !walk.referenced && standsApart(role, walk.root)) return '';

  const fromContent = isRoot && !walk.referenced ? takesNameFromContent(role) : true;
  const content = fromContent ? contentOf(element, walk) : '';
  if (content.trim()) return content;
  return element.getAttribute('title') || (isRoot && placeholderOf(element)) || content;
}

/**
 * Whether a part is no part of its holder's name, as a submenu or a branch is not.
 * @param {string} role
 * @param {Element} holder
 */
function standsApart(role, holder) {
  const isBranch = role === 'group' && roleOf(holder) === 'treeitem';
  return isBranch || (/^(form|menu|tree|dialog)$/.test(role) && takesNameFromContent(roleOf(holder)));
}

/** @param {Element} element */
function labellingElements(element) {
  if (!element.hasAttribute('aria-labelledby')) return [];
  return element.ariaLabelledByElements ?? referencedBy(element, 'aria-labelledby');
}

/** @param {Element} element */
export function placeholderOf(element) {
  if (element.matches('[type=date],[type=time],[type=datetime-local],[type=month],[type=week]')) return '';
  const own = element.getAttribute('placeholder') ?? element.getAttribute('aria-placeholder');
  return own ?? (isEditingHost(element) ? element.getAttribute('data-placeholder') : null) ?? '';
}

/** @param {Element} element */
function isUnrendered(element) {
  const { display, visibility } = styleOf(element);
  return display === 'none' || visibility !== 'visible' || element.getAttribute('aria-hidden') === 'true';
}

/** @param {Element} element */
function isIcon(element) {
  return (
    element.matches('img,svg,[role=img]') || /icons|symbols/i.test(styleOf(element).fontFamily.split(',')[0])
  );
}

/**
 * What a control inside another's label adds to it.
 * @param {Element} element
 * @param {string} role
 */
function embeddedValue(element, role) {
  if (element instanceof HTMLSelectElement) return [...element.selectedOptions].map((o) => o.label).join(' ');
  if (!/^(textbox|searchbox|combobox|slider|spinbutton)$/.test(role)) return null;
  if (element instanceof HTMLInputElement) return element.type === 'password' ? '' : element.value;
  if (element instanceof HTMLTextAreaElement) return element.value;
  return (
    element.getAttribute('aria-valuetext') ?? element.getAttribute('aria-valuenow') ?? element.textContent
  );
}

/**
 * The name that HTML or SVG gives the element.
 * @param {Element} element
 * @param {Walk} walk
 */
function nativeLabel(element, walk) {
  const tag = element.localName;
  if (LABELABLE.has(tag) && !walk.referenced) {
    const texts = labelsOf(element).map((label) =>
      alternative(label, { ...walk, withHidden: isUnrendered(label) }),
    );
    if (texts.join('').trim()) return texts.join(' ');
  }
  if (element instanceof HTMLInputElement) return buttonLabel(element);
  if (tag === 'img' || tag === 'area') return element.getAttribute('alt');
  if (tag === 'option' || tag === 'optgroup') return element.getAttribute('label');
  if (element instanceof SVGElement) return element.querySelector(':scope > title')?.textContent;
  const captionTag = CAPTIONS.get(tag);
  const caption = captionTag && element.querySelector(`:scope > ${captionTag}`);
  return caption ? alternative(caption, walk).trim() : null;
}

const CAPTIONS = new Map(Object.entries({ fieldset: 'legend', table: 'caption', figure: 'figcaption' }));

/**
 * The words on an `input` that is a button.
 * @param {HTMLInputElement} input
 */
export function buttonLabel(input) {
  const value = input.getAttribute('value');
  switch (input.type) {
    case 'button':
      return value ?? '';
    case 'submit':
      return value ?? 'Submit';
    case 'reset':
      return value ?? 'Reset';
    case 'image':
      return input.alt || value || input.title || 'Submit';
    default:
      return null;
  }
}

/**
 * @param {Element} element
 * @param {Walk} walk
 */
function contentOf(element, walk) {
  let text = generated(element, '::before');
  for (const child of [...childrenOf(element), ...referencedBy(element, 'aria-owns')]) {
    if (child instanceof Text) text += child.data;
    else if (child instanceof Element && !child.matches('script,style,noscript,template,desc')) {
      const inline = /^(inline|contents|none)$/.test(styleOf(child).display) && !child.matches('br,img,svg');
      text += inline ? alternative(child, walk) : ` ${alternative(child, walk)} `;
    }
  }
  return text + generated(element, '::after');
}

/**
 * The strings of a pseudo-element's `content`, or of its alternative text after a slash.
 * @param {Element} element
 * @param {string} pseudo
 */
function generated(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!content.includes('"') || style.display === 'none' || style.visibility !== 'visible') return '';
  let text = '';
  for (const [token, string] of content.matchAll(
    /[\w-]+\((?:"(?:\\.|[^"\\])*"|[^)])*\)|"((?:\\.|[^"\\])*)"|\//g,
  )) {
    if (token === '/') text = '';
    else text += string?.replace(/\\[\da-f]{1,6} ?|\\(.)/g, (_, plain) => plain ?? ' ') ?? '';
  }
  return style.display === 'inline' ? text : ` ${text} `;
}
