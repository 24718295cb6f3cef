// Whether what a field holds is what was put into it. A mask may reformat a value, but not change it.

import { fold, wordsIn } from './words.js';

/**
 * @param {string} wanted
 * @param {string} held
 */
export function isSameValue(wanted, held) {
  const [given, kept] = [fold(wanted), fold(held)];
  if (given === kept) return true;
  if (!given) return !wordsIn(kept.replace(/^\+\d{1,3}|^0([.,]0+)?$/, '')).length;
  if (
    isAmount(given) &&
    !/[a-z]/.test(given) &&
    isAmount(kept) &&
    amountsIn(kept).includes(amountsIn(given)[0])
  )
    return true;
  // Losing the sign or the decimal point makes it another number, and so does gaining a point.
  if (/^-\d+([.,]\d+)?$|^\d+[.,]\d{1,2}$/.test(given)) return false;
  if (/^\d+$/.test(given) && isAmount(kept) && /^\D*\d+([.,' ]\d{3})*[.,]\d{1,2}\D*$/.test(kept))
    return false;
  // In an address, every sign counts.
  if (/\S@\S|:\/\//.test(given)) return false;
  const bare = (/** @type {string} */ text) => text.replace(/[\s()./_+:,-]/g, '');
  if (/[^\d\s()./+:,-]/.test(given)) return bare(given) === bare(kept);
  // Digits: a phone mask may add a country code, and a date mask leading zeros.
  const digits = (/** @type {string} */ text) => text.replace(/\D/g, '');
  const groups = (/** @type {string} */ text) => text.match(/\d+/g)?.map(Number).join(' ');
  const national = kept.replace(/^\+\d{1,3}(?=\D)/, '');
  if ([kept, national].some((text) => digits(text) === digits(given))) return true;
  return /\d\D+\d/.test(given) && groups(given) === groups(kept);
}

/**
 * One number, perhaps with a currency or unit.
 * @param {string} text
 */
export function isAmount(text) {
  return (
    /^[^\d]{0,4}\d[\d.,' ]*[^\d]{0,4}$/.test(text) &&
    !/^0\d/.test(text) &&
    text.replace(/\D/g, '').length < 16
  );
}

/**
 * What the text is worth with a point, and with a comma, as the decimal mark.
 * @param {string} text
 */
function amountsIn(text) {
  const sign = /^\D*-/.test(text) ? -1 : 1;
  const withPoint = /,\d{1,2}(?!\d)/.test(text) ? NaN : Number(text.replace(/[^\d.]/g, ''));
  const withComma = /\.\d{1,2}(?!\d)/.test(text)
    ? NaN
    : Number(text.replace(/[^\d,]/g, '').replace(',', '.'));
  return [withPoint, withComma].filter((amount) => !Number.isNaN(amount)).map((amount) => amount * sign);
}

/**
 * Says how the value went wrong. It quotes neither text, since a part of a secret would not be masked.
 * @param {string} wanted
 * @param {string} held
 */
export function mismatch(wanted, held) {
  const [given, kept] = [[...wanted].length, [...held].length];
  if (!kept) return 'the field dropped the text';
  if (wanted.startsWith(held)) return `the field kept only ${kept} of the ${given} characters`;
  return `the field changed the text: it was given ${given} characters, and holds ${kept} that say something else`;
}
