// ARIA roles: the one that an element declares, else the one that HTML gives it.

import { styleOf } from './memo.js';
import { closest } from './tree.js';

/**
 * The element's role, or '' if it has none worth naming.
 * @param {Element} element
 * @returns {string}
 */
export function roleOf(element) {
  const declared = element.getAttribute('role')?.toLowerCase().split(/\s+/).map(canonicalRole).find(isRole);
  // What can be operated keeps its own role, however it is declared.
  if (declared && (declared !== 'none' || !element.matches(KEEPS_ROLE))) return declared;
  const implied = ROLES_BY_TAG.get(element.localName);
  if (typeof implied === 'function') return implied(element);
  return implied ?? (isEditingHost(element) ? 'textbox' : '');
}

/**
 * A selector for every element that may have the role.
 * @param {string} role
 */
export function selectorForRole(role) {
  const tags = [...ROLES_BY_TAG].filter(([, implied]) => implied === role).map(([tag]) => tag);
  if (role === 'textbox') tags.push('[contenteditable]');
  if (INPUT_ROLES.includes(role)) tags.push('input');
  return [...tags, ...(SOMETIMES.get(role) ?? []), '[role]'].join();
}

/** @param {string} role */
export function canonicalRole(role) {
  return role === 'image' ? 'img' : role === 'presentation' ? 'none' : role;
}

/** @param {Element} element */
export function isEditingHost(element) {
  if (!(element instanceof HTMLElement) || !element.isContentEditable) return false;
  return element === document.body || !element.parentElement?.isContentEditable;
}

/** @param {string} role */
export function takesNameFromContent(role) {
  return NAMED_BY_CONTENT.has(role);
}

/** What reacts to a click by itself. */
export const CONTROLS =
  'a[href],area[href],button,input,select,textarea,summary,[role=button],[role=link],[role=checkbox],' +
  '[role=radio],[role=switch],[role=tab],[role=option],[role^=menuitem],[role=combobox]';

const KEEPS_ROLE = 'a[href],button,input,select,textarea,[tabindex],[aria-label],[aria-labelledby]';
const SECTIONS = 'article,aside,main,nav,section,[role=article],[role=main],[role=region]';

const INPUT_ROLES = 'button checkbox radio slider spinbutton searchbox textbox combobox'.split(' ');

const NAMED_BY_CONTENT = new Set(
  `button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox menuitemradio option
   radio row rowheader switch tab term tooltip treeitem`.split(/\s+/),
);

const ROLES = new Set([
  ...NAMED_BY_CONTENT,
  ...`alert alertdialog application article banner blockquote caption code combobox complementary contentinfo
      definition deletion dialog document emphasis feed figure form generic grid group img insertion list listbox
      listitem log main mark marquee math menu menubar meter navigation none note paragraph progressbar radiogroup
      region rowgroup scrollbar search searchbox separator slider spinbutton status strong subscript superscript
      table tablist tabpanel textbox time timer toolbar tree treegrid`.split(/\s+/),
]);

/** @param {string} word */
function isRole(word) {
  return ROLES.has(word) || word.startsWith('doc-') || word.startsWith('graphics-');
}

/** The tags whose role depends on their attributes or their place. */
const SOMETIMES = new Map(
  Object.entries({
    link: ['a', 'area'],
    img: ['img'],
    combobox: ['select'],
    listbox: ['select'],
    cell: ['td'],
    gridcell: ['td'],
    columnheader: ['th'],
    rowheader: ['th'],
    banner: ['header'],
    contentinfo: ['footer'],
    region: ['section'],
  }),
);

/** @type {Record<string, string | ((element: Element) => string)>} */
const IMPLIED = {
  a: linkRole,
  area: linkRole,
  input: (element) => inputRole(/** @type {HTMLInputElement} */ (element)),
  img: (element) =>
    element.matches('[alt=""]:not([title],[aria-label],[aria-labelledby])') ? 'none' : 'img',
  select: (element) => {
    const { multiple, size } = /** @type {HTMLSelectElement} */ (element);
    return multiple || size > 1 ? 'listbox' : 'combobox';
  },
  td: (element) => (element.closest('table')?.matches('[role=grid],[role=treegrid]') ? 'gridcell' : 'cell'),
  th: headerRole,
  header: (element) => (closest(element, SECTIONS) ? '' : 'banner'),
  footer: (element) => (closest(element, SECTIONS) ? '' : 'contentinfo'),
  section: (element) => (element.matches('[aria-label],[aria-labelledby],[title]') ? 'region' : ''),
  ...{ h1: 'heading', h2: 'heading', h3: 'heading', h4: 'heading', h5: 'heading', h6: 'heading' },
  ...{ ul: 'list', ol: 'list', menu: 'list', li: 'listitem', dt: 'term', dfn: 'term', dd: 'definition' },
  ...{
    table: 'table',
    caption: 'caption',
    tr: 'row',
    thead: 'rowgroup',
    tbody: 'rowgroup',
    tfoot: 'rowgroup',
  },
  ...{ button: 'button', summary: 'button', textarea: 'textbox', option: 'option', datalist: 'listbox' },
  ...{ fieldset: 'group', details: 'group', optgroup: 'group', address: 'group', hgroup: 'group' },
  ...{ output: 'status', progress: 'progressbar', meter: 'meter', dialog: 'dialog', form: 'form' },
  ...{ main: 'main', nav: 'navigation', aside: 'complementary', article: 'article', search: 'search' },
  ...{
    p: 'paragraph',
    blockquote: 'blockquote',
    figure: 'figure',
    hr: 'separator',
    svg: 'img',
    math: 'math',
  },
  ...{ code: 'code', em: 'emphasis', strong: 'strong', mark: 'mark', time: 'time' },
  ...{ del: 'deletion', s: 'deletion', ins: 'insertion', sub: 'subscript', sup: 'superscript' },
};
const ROLES_BY_TAG = new Map(Object.entries(IMPLIED));

/**
 * Chromium also takes an anchor with no address for a link if it listens for clicks, which a pointer shows.
 * @param {Element} element
 */
function linkRole(element) {
  if (element.matches('[*|href],[onclick]')) return 'link';
  return element.textContent.trim() && styleOf(element).cursor === 'pointer' ? 'link' : '';
}

/** @param {HTMLInputElement} input */
function inputRole(input) {
  switch (input.type) {
    case 'button':
    case 'submit':
    case 'reset':
    case 'image':
    case 'file':
      return 'button';
    case 'checkbox':
    case 'radio':
      return input.type;
    case 'range':
      return 'slider';
    case 'number':
      return 'spinbutton';
    case 'hidden':
      return '';
    default:
      return input.list ? 'combobox' : input.type === 'search' ? 'searchbox' : 'textbox';
  }
}

/** @param {Element} cell */
function headerRole(cell) {
  const scope = cell.getAttribute('scope');
  if (scope) return scope.startsWith('row') ? 'rowheader' : 'columnheader';
  const besideData = !cell.closest('thead') && cell.parentElement?.querySelector(':scope > td:not(:empty)');
  return besideData ? 'rowheader' : 'columnheader';
}
