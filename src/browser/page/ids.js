// Ids for elements: `document:number`, and `document:number:anchor` for one tied to its role and name.

import { DOCUMENT_ID } from './host.js';
import { nameOf } from './name.js';
import { roleOf } from './role.js';

/** @type {WeakMap<Element, string>} */
const idsByElement = new WeakMap();
/** @type {Map<string, WeakRef<Element>>} */
const elementsById = new Map();
const collected = new FinalizationRegistry((/** @type {string} */ id) => elementsById.delete(id));
let idsGiven = 0;

/** @param {Element} element */
export function idOf(element) {
  let id = idsByElement.get(element);
  if (!id) {
    id = `${DOCUMENT_ID}:${++idsGiven}`;
    idsByElement.set(element, id);
    elementsById.set(id, new WeakRef(element));
    collected.register(element, id);
  }
  return id;
}

/**
 * An id that stops matching when the element's role or name changes.
 * @param {Element} element
 */
export function anchoredIdOf(element) {
  return `${idOf(element)}:${digest(`${roleOf(element)} ${nameOf(element)}`)}`;
}

/** @param {string} id */
export function isLocalId(id) {
  return id.startsWith(`${DOCUMENT_ID}:`);
}

/** @param {string} id */
export function elementWithId(id) {
  const [documentId, number, anchor] = id.split(':');
  const element = elementsById.get(`${documentId}:${number}`)?.deref();
  return element?.isConnected && (!anchor || anchoredIdOf(element) === id) ? element : null;
}

/**
 * A short fingerprint (FNV-1a, with the length).
 * @param {string} text
 */
export function digest(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36) + text.length.toString(36);
}
