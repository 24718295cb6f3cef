// Blanks whatever shows a secret, for the length of a screenshot.

import { fieldsGivenSecrets } from './controls.js';
import { done } from './looks.js';
import { childrenOf, select, shadowRoots } from './tree.js';

/** @type {Animation[]} */
let blanks = [];

/**
 * An animation changes no attribute, so the page and the watches notice nothing, and no CSP forbids it.
 * @param {{secrets: string[]}} errand With none, everything shows again.
 */
export function conceal({ secrets }) {
  for (const blank of blanks) blank.cancel();
  const bare = (/** @type {string} */ text) => text.replace(/[\s-]/g, '').toLowerCase();
  const forms = secrets
    .flatMap((secret) => [secret, encodeURIComponent(secret)])
    .map(bare)
    .filter(Boolean);
  const tells = (/** @type {string | null} */ text) =>
    text !== null && forms.some((form) => bare(text).includes(form));

  /** @type {Element[]} */
  const telling = [];
  const search = (/** @type {Element} */ element) => {
    const children = childrenOf(element);
    const inner = children.filter((child) => child instanceof Element && tells(child.textContent));
    const rest = children.filter((child) => !inner.includes(child)).map((child) => child.textContent);
    if (tells(rest.join(''))) telling.push(element);
    inner.forEach((child) => search(/** @type {Element} */ (child)));
  };
  if (forms.length) {
    [document.documentElement, ...shadowRoots().map((root) => root.host)].forEach(search);
    for (const field of select(document, 'input,textarea,select')) {
      const { value } = /** @type {HTMLInputElement} */ (field);
      // A field may have kept only the start of what it was given.
      const isStart = value.length >= 3 && forms.some((form) => form.startsWith(bare(value)));
      if (
        isStart ||
        fieldsGivenSecrets.has(field) ||
        tells(value) ||
        tells(field.getAttribute('placeholder')) ||
        tells(field.textContent)
      )
        telling.push(field);
    }
  }
  blanks = telling.map((element) =>
    element.animate({ filter: ['opacity(0)', 'opacity(0)'] }, { duration: 60_000 }),
  );
  return done();
}
