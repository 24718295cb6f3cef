// Ends a page's life without loading another.

import { done, startOver } from './looks.js';
import { unwatch } from './watches.js';

/** Gives the address that the document has. */
export function retire() {
  unwatch();
  startOver();
  // This drops every listener of the window and the document, and all their content.
  document.open();
  document.close();
  window.name = '';
  // Each kind of callback is numbered from one, whichever world has asked for it.
  const nothing = () => {};
  for (let id = setTimeout(nothing); id > 0; id--) clearTimeout(id);
  for (let id = requestAnimationFrame(nothing); id > 0; id--) cancelAnimationFrame(id);
  for (let id = requestIdleCallback(nothing); id > 0; id--) cancelIdleCallback(id);
  return done(location.href);
}
