// The script of a word chooses its rules, so no language has to be configured or guessed.
import { stemmer as stemRussian } from "@orama/stemmers/russian";
import { stem as stemEnglish } from "porter2";
import { IRREGULAR_FORMS } from "./english.js";

const MAX_STEMMED_LENGTH = 40;
const MIN_ROOT_LENGTH = 3;
const ARABIC_PARTICLES = /^[وف]?(?:لل|[بكل]?(?:ال)?)/;
const ARABIC_ENDING = /(?<=.{3})(?:ت?(?:ها|هم|نا|كم|ه|ي|ك)|ان|ات|ون|ين|يه)$/;
const HEBREW_PARTICLES = /^ו?(?:כ?ש)?[בכלמ]?ה?/;
const HEBREW_ENDING = /(?<=.{3})(?:ימ|ות|ת?(?:י|ו|נו)|ה|ת)$/;
/** Letters that are written differently at the end of a word. */
const FINAL_LETTERS: Record<string, string> = { ة: "ه", ى: "ي", ך: "כ", ם: "מ", ן: "נ", ף: "פ", ץ: "צ" };

/** "And", "in" and "the" are joined to the next word, and look like its first letters. Every reading is kept. */
function readingsOf(word: string, particles: RegExp, ending: RegExp): string[] {
  const plain = word.replace(/[ةىךםןףץ]/g, (letter) => FINAL_LETTERS[letter] ?? letter);
  const longestCut = Math.max(0, Math.min(particles.exec(plain)?.[0].length ?? 0, plain.length - MIN_ROOT_LENGTH));
  return Array.from({ length: longestCut + 1 }, (_, cut) => plain.slice(cut).replace(ending, ""));
}

/** The stems that a folded word may have. Two forms of one word share at least one. */
export function stemsOf(word: string): string[] {
  if (word.length > MAX_STEMMED_LENGTH) return [word];
  if (/^[a-z]+$/.test(word)) return [stemEnglish(IRREGULAR_FORMS.get(word) ?? word)];
  if (/^[а-я]+$/.test(word)) return [stemRussian(word)];
  if (/^\p{sc=Arabic}+$/u.test(word)) return readingsOf(word, ARABIC_PARTICLES, ARABIC_ENDING);
  if (/^\p{sc=Hebrew}+$/u.test(word)) return readingsOf(word, HEBREW_PARTICLES, HEBREW_ENDING);
  return [word];
}
