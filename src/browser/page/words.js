// How a pattern is compared with a name, and found among words.

/** How well a name fits a pattern. */
export const FIT = { none: 0, trimmed: 1, exact: 2 };

/**
 * A pattern, made ready for comparing.
 * @typedef {object} Needle
 * @property {string[]} pieces Folded.
 * @property {string[]} trimmed The same without icons and punctuation at either end.
 * @property {string[]} words Each of these is in any text that matches.
 * @property {RegExp} clue Finds a few of the words, near each other and in order.
 * @property {string} core The part of the pattern from the first of those words to the last.
 */

/** @type {WeakMap<Pattern, Needle>} */
const needles = new WeakMap();

/** @param {Pattern} pattern */
export function needleOf(pattern) {
  let needle = needles.get(pattern);
  if (!needle) {
    const last = pattern.length - 1;
    const pieces = pattern.map((piece) => foldLetters(piece).replace(/\s+/g, ' '));
    pieces[0] = pieces[0].trimStart();
    pieces[last] = pieces[last].trimEnd();
    const trimmed = [...pieces];
    trimmed[0] = trimFront(trimmed[0]);
    trimmed[last] = trimBack(trimmed[last]);
    needle = { pieces, trimmed, words: pieces.flatMap(wordsIn), ...clueFor(pieces) };
    needles.set(pattern, needle);
  }
  return needle;
}

/**
 * Compares a name as a whole.
 * @param {Needle} needle
 * @param {string} name
 */
export function fitOf({ pieces, trimmed }, name) {
  const folded = fold(name);
  if (matchesWhole(pieces, folded)) return FIT.exact;
  // A name that is all symbols has nothing left to compare.
  return trimmed.some(Boolean) && matchesWhole(trimmed, trimBack(trimFront(folded))) ? FIT.trimmed : FIT.none;
}

/**
 * Whether a name made of this text, less hidden parts and plus words from CSS, could fit.
 * @param {Needle} needle
 * @param {string} rough
 */
export function mightFit({ pieces, words }, rough) {
  const text = foldLetters(rough);
  return words.every((word) => text.includes(word)) || pieces[0].includes(text.trim());
}

/**
 * Whether the text has the pattern in it, as whole words.
 * @param {Needle} needle
 * @param {string} text
 */
export function hasWords({ pieces }, text) {
  const folded = fold(text);
  if (!folded) return false;
  let from = 0;
  return pieces.every((piece, index) => {
    for (let at = folded.indexOf(piece, from); at >= 0; at = folded.indexOf(piece, at + 1)) {
      from = at + piece.length;
      if (!piece) return true;
      if ((index > 0 || startsWord(folded, at)) && (index < pieces.length - 1 || endsWord(folded, from)))
        return true;
    }
    return false;
  });
}

/**
 * Whether the whole text matches, to the letter.
 * @param {Pattern} pieces
 * @param {string} text
 */
export function matchesWhole(pieces, text) {
  if (pieces.length === 1) return text === pieces[0];
  const last = pieces[pieces.length - 1];
  if (!text.startsWith(pieces[0]) || !text.endsWith(last)) return false;
  let from = pieces[0].length;
  for (const piece of pieces.slice(1, -1)) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return from <= text.length - last.length;
}

/**
 * Removes differences of case, normal form and white space.
 * @param {string} text
 */
export function fold(text) {
  return foldLetters(text).replace(/\s+/g, ' ').trim();
}

/** @param {string} text */
export function foldLetters(text) {
  if (!/[^\0-~]/.test(text)) return text.toLowerCase();
  return text
    .replace(/[ℹ™]/g, '•') // NFKC would spell these icons out.
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]|\ufe0e|\ufe0f|(?<=i)\u0307/g, '')
    .replace(/[‘’“”−‐ßς]/g, (letter) => LOOK_ALIKES[letter]);
}

/** @type {Record<string, string>} */
const LOOK_ALIKES = { '‘': "'", '’': "'", '“': '"', '”': '"', '−': '-', '‐': '-', ß: 'ss', ς: 'σ' };

/** @param {string} text */
export function wordsIn(text) {
  return text.match(/[^\0-~]/.test(text) ? /[\p{L}\p{N}\p{M}]+/gu : /[a-z\d]+/gi) ?? [];
}

/** @param {string[]} pieces */
function clueFor(pieces) {
  const longest = pieces.reduce((a, b) => (b.length > a.length ? b : a));
  const words = wordsIn(longest);
  const best = [...words].sort((a, b) => b.length - a.length).slice(0, 3);
  const chosen = words.filter((word) => best.includes(word)).slice(0, 3);
  const symbols = longest
    .trim()
    .split(' ')[0]
    .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  // Markup may put indentation or a hidden element between two words.
  const clue = new RegExp(chosen.join(`[^]{0,${longest.length + 300}}?`) || symbols || '\\S');
  return { clue, core: clue.exec(longest)?.[0] ?? '' };
}

/**
 * Drops leading icons and punctuation, but not the sign, currency or point of a number.
 * @param {string} text
 */
function trimFront(text) {
  const [first] = wordsIn(text);
  if (!first) return '';
  const at = text.indexOf(first);
  const kept = /^\d/.test(first) ? /[-+<>]?[$€£¥₹]?-?\.?$/.exec(text.slice(0, at))?.[0] : '';
  return kept + text.slice(at);
}

/**
 * Drops trailing icons and punctuation, but not those of "C++", "C#" or "5%".
 * @param {string} text
 */
function trimBack(text) {
  const last = wordsIn(text).at(-1);
  if (!last) return '';
  const end = text.lastIndexOf(last) + last.length;
  return text.slice(0, end) + (/^([+#%]+|-$)/.exec(text.slice(end))?.[0] ?? '');
}

/**
 * @param {string} text
 * @param {number} at
 */
function startsWord(text, at) {
  const insideNumber = /\d/.test(text[at]) && /(\d[.,-]|(^| )-)$/.test(text.slice(Math.max(0, at - 2), at));
  // "INV-1" is not in "SUB-INV-1".
  const insideCode = text[at - 1] === '-' && /^\w-[^\s\d]*\d/.test(text.slice(Math.max(0, at - 2), at + 20));
  return !insideNumber && !insideCode && !joins(text[at - 1], text[at]);
}

/**
 * @param {string} text
 * @param {number} end
 */
function endsWord(text, end) {
  // "INV-1" is not in "INV-1/2", though "1" is in "1/2".
  if (
    /^\d\/\d/.test(text.slice(end - 1, end + 2)) &&
    /[^\s\d]\d+$/.test(text.slice(Math.max(0, end - 20), end))
  )
    return false;
  return !/^\d([.,]\d|-\w)/.test(text.slice(end - 1, end + 2)) && !joins(text[end - 1], text[end]);
}

/**
 * Whether two neighbouring characters are parts of one word.
 * @param {string | undefined} left
 * @param {string | undefined} right
 */
function joins(left, right) {
  if (!left || !right) return false;
  const pair = left + right;
  // Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
  const unspaced = /[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]/;
  return wordsIn(pair.replaceAll('_', 'a'))[0]?.length === 2 && !unspaced.test(pair);
}
