// Puts restored web storage in place, before a document's own scripts run.

/**
 * @param {string} origin
 * @param {'localStorage' | 'sessionStorage'} kind
 * @param {[string, string][]} items
 */
export function seed(origin, kind, items) {
  if (window.origin !== origin) return;
  const storage = window[kind];
  // Another document of this origin has been here first, and what it left is newer.
  if (storage.length > 0) return;
  for (const [key, value] of items) storage.setItem(key, value);
}
