import { STOP_WORDS } from "./english.js";
import { stemsOf } from "./word-forms.js";

// Scripts that put no spaces between words, and Korean, which joins particles to them.
const UNSPACED =
  "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const UNSPACED_RUN = new RegExp(`([${UNSPACED}]+)`, "u");
const WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}]*|\p{Emoji_Presentation}/gu;
const WORD_BY_ITSELF = /[\p{sc=Han}\p{sc=Hangul}]/u;
// In other scripts a mark is part of the letter, as it is in the Russian й. U+0640 only stretches an Arabic word.
const ACCENTS =
  /(?<=[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{sc=Arabic}\p{sc=Hebrew}])(?!(?<=и)\u0306)\p{M}+|\p{DI}|\u0640/gu;
const PLAIN_LETTERS: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const CONTRACTION = /\b(?:[a-z]{2,6}n['’]t)\b|(?<=\p{L})['’](?:s|d|m|ll|re|ve)\b/gu;

/** Without differences of case, accent or width. */
export function fold(text: string): string {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(/[ßæœøłđıς]/g, (letter) => PLAIN_LETTERS[letter] ?? letter)
    .normalize("NFC");
}

/** Overlapping pairs of characters find a word without a dictionary. */
function piecesOf(run: string): string[] {
  const characters = [...run];
  if (characters.length === 1) return characters;
  return characters.flatMap((character, index) => [
    ...(WORD_BY_ITSELF.test(character) ? [character] : []),
    ...(index > 0 ? [characters[index - 1] + character] : []),
  ]);
}

export function wordsOf(text: string): string[] {
  return (fold(text).replace(CONTRACTION, "").match(WORD) ?? []).flatMap((word) =>
    word.split(UNSPACED_RUN).flatMap((part, index) => (index % 2 === 1 ? piecesOf(part) : part || [])),
  );
}

/** Common words count only in a text that has no others. */
export function tellingWordsOf(text: string): string[] {
  const words = wordsOf(text);
  const telling = words.filter((word) => !STOP_WORDS.has(word));
  return telling.length > 0 ? telling : words;
}

/** The terms by which a text is found. */
export function termsOf(text: string): string[] {
  return tellingWordsOf(text).flatMap(stemsOf);
}
