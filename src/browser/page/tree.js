// The flat tree: the document as it is drawn, with shadow roots entered and slots filled.
//
// A form's controls hide its properties by name, so nothing here reads `children`, `id` or the like. See `aliases.js`.

import { perLook } from './memo.js';

/** @type {WeakMap<Node, ShadowRoot>} */
const rootsByHost = new WeakMap();
/** @type {Set<WeakRef<ShadowRoot>>} */
const knownRoots = new Set();

/**
 * The elements below `scope` that match a selector, in flat-tree order.
 * @param {Element | Document} scope
 * @param {string} selector
 * @returns {Element[]}
 */
export function select(scope, selector) {
  if (!isTangled(scope) || selector.includes(':scope')) {
    const needed = scope === document ? withoutAbsent(selector) : selector;
    return needed ? listOf(scope.querySelectorAll(needed)) : [];
  }
  /** @type {Element[]} */
  const found = [];
  const visit = (/** @type {Node} */ parent) => {
    for (const child of childrenOf(parent)) {
      if (!(child instanceof Element)) continue;
      if (child.matches(selector)) found.push(child);
      if (isTangled(child)) visit(child);
      else if (child.firstElementChild) child.querySelectorAll(selector).forEach((each) => found.push(each));
    }
  };
  visit(scope);
  return found;
}

/**
 * Chromium searches a document for one plain selector ten times faster than for a list. So it pays to drop
 * the parts of a short list that match nothing.
 * @param {string} selector
 */
function withoutAbsent(selector) {
  const parts = /^[\w[\]=:,-]+$/.test(selector) ? selector.split(',') : [];
  if (parts.length < 2 || parts.length > 4) return selector;
  return parts.filter((part) => document.querySelector(part)).join();
}

/**
 * The document or shadow root that a node is in.
 * @param {Node} node
 */
export function rootOf(node) {
  return knownRoots.size ? node.getRootNode() : document;
}

/**
 * Several times faster than spreading, which goes through the iterator protocol.
 * @param {NodeListOf<Element>} nodes
 */
function listOf(nodes) {
  /** @type {Element[]} */
  const list = [];
  for (let i = 0, length = nodes.length; i < length; i++) list.push(nodes[i]);
  return list;
}

/**
 * @param {Node} node
 * @returns {Node[]}
 */
export function childrenOf(node) {
  const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
  if (assigned.length) return assigned;
  const children = [];
  for (let child = (rootsByHost.get(node) ?? node).firstChild; child; child = child.nextSibling) {
    children.push(child);
  }
  return children;
}

/**
 * @param {Node} node
 * @returns {Element | null}
 */
export function parentOf(node) {
  const parent = node.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  const root = parent && rootsByHost.get(parent);
  return (root && slotsByNode(root).get(node)) || (parent instanceof Element ? parent : null);
}

// `assignedSlot` does not tell of slots in closed roots.
const slotsByNode = perLook((/** @type {ShadowRoot} */ root) => {
  /** @type {Map<Node, Element>} */
  const slots = new Map();
  for (const slot of root.querySelectorAll('slot')) {
    for (const node of slot.assignedNodes?.() ?? []) slots.set(node, slot);
  }
  return slots;
});

/**
 * The element and its ancestors, innermost first.
 * @param {Element | null} element
 */
export function lineageOf(element) {
  const lineage = [];
  for (let each = element; each; each = parentOf(each)) lineage.push(each);
  return lineage;
}

/**
 * @param {Element | null} element
 * @param {string} selector
 */
export function closest(element, selector) {
  if (!knownRoots.size) return element?.closest(selector) ?? null;
  return lineageOf(element).find((each) => each.matches(selector)) ?? null;
}

/**
 * Whether `inner` is `outer` or is drawn inside it.
 * @param {Element | Document} outer
 * @param {Element | null} inner
 */
export function encloses(outer, inner) {
  return outer.contains(inner) || outer === document || lineageOf(inner).some((each) => each === outer);
}

/**
 * Compares two elements by their place in the flat tree, for sorting.
 * @param {Element} a
 * @param {Element} b
 */
export function byTreeOrder(a, b) {
  if (a === b) return 0;
  const [left, right] = [lineageOf(a), lineageOf(b)];
  while (left.length && left.at(-1) === right.at(-1)) {
    left.pop();
    right.pop();
  }
  const [first, second] = [left.at(-1), right.at(-1)];
  if (!first || !second) return first ? 1 : -1;
  return first.compareDocumentPosition(second) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1;
}

/**
 * Whether a shadow root or a slot lies at or below the node, so that native queries would miss part of it.
 * @param {Node} node
 */
export function isTangled(node) {
  return knownRoots.size > 0 && tangledNodes(document).has(node);
}

const tangledNodes = perLook(() => {
  /** @type {Set<Node>} */
  const tangled = new Set();
  const mark = (/** @type {Element | null} */ element) => {
    for (; element && !tangled.has(element); element = parentOf(element)) tangled.add(element);
  };
  for (const root of shadowRoots()) {
    if (!root.isConnected) continue;
    tangled.add(document);
    mark(root.host);
    root.querySelectorAll('slot').forEach(mark);
  }
  return tangled;
});

/** Every shadow root that is known and still exists. */
export function shadowRoots() {
  const roots = [];
  for (const reference of knownRoots) {
    const root = reference.deref();
    if (root) roots.push(root);
    else knownRoots.delete(reference);
  }
  return roots;
}

/** @param {Element} host */
export function shadowOf(host) {
  return rootsByHost.get(host) ?? null;
}

/**
 * Returns whether the root is new.
 * @param {ShadowRoot} root
 */
export function noteRoot(root) {
  if (rootsByHost.has(root.host)) return false;
  rootsByHost.set(root.host, root);
  knownRoots.add(new WeakRef(root));
  return true;
}

/** Notes the open roots that no script attached (the parser did, or a clone), and returns them. */
export function discoverRoots() {
  const found = [];
  /** @type {Node[]} */
  const trees = [document, ...shadowRoots()];
  for (const tree of trees) {
    const walker = document.createTreeWalker(tree, NodeFilter.SHOW_ELEMENT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      const root = /** @type {Element} */ (node).shadowRoot;
      if (root instanceof ShadowRoot && noteRoot(root)) {
        found.push(root);
        trees.push(root);
      }
    }
  }
  return found;
}

/** The focused element, inside shadow roots too. */
export function focusedElement() {
  let focused = document.activeElement;
  for (let inner; focused && (inner = shadowOf(focused)?.activeElement);) focused = inner;
  return focused;
}

/**
 * The topmost element at a point of the viewport, inside shadow roots too.
 * @param {Point} point
 */
export function elementAt({ x, y }) {
  let hit = document.elementFromPoint(x, y);
  while (hit) {
    const inner = shadowOf(hit)?.elementFromPoint(x, y);
    if (!inner || inner === hit || !encloses(hit, inner)) break;
    hit = inner;
  }
  return hit;
}

/**
 * The elements that an attribute such as `aria-labelledby` lists.
 * @param {Element} element
 * @param {string} attribute
 */
export function referencedBy(element, attribute) {
  const ids = element.getAttribute(attribute)?.trim();
  const root = ids && element.getRootNode();
  if (!ids || !(root instanceof Document || root instanceof ShadowRoot)) return [];
  return ids.split(/\s+/).flatMap((id) => root.getElementById(id) ?? []);
}
