// Caches that last for one look at the page, during which the page cannot change.

/** @type {Map<unknown, unknown>[]} */
const caches = [];

/**
 * @template Key, Value
 * @param {(key: Key) => Value} compute
 * @returns {(key: Key) => Value}
 */
export function perLook(compute) {
  /** @type {Map<Key, Value>} */
  const cache = new Map();
  caches.push(cache);
  return (key) => {
    let value = cache.get(key);
    if (value === undefined) cache.set(key, (value = compute(key)));
    return value;
  };
}

/** Call this whenever the page may have had a turn. */
export function forget() {
  for (const cache of caches) if (cache.size) cache.clear();
}

export const styleOf = perLook((/** @type {Element} */ element) => getComputedStyle(element));
