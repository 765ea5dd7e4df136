// A weak model repeats known facts and the prompt's example, also under a true quote. These checks compare words, not sense.
import type { FactChange } from "../../memory/learning.js";
import { termsOf, wordsOf } from "../../memory/terms.js";

/** Words that facts are built with, whatever the user said. */
const FRAME = new Set(termsOf("user prefers likes wants lives named called usually always"));
/** Low, because a fact rewords its message. */
const MIN_SAID_SHARE = 0.25;
const COMPARED_LENGTH = 5;
const ASKS_TO_FORGET =
  /forg[eo]t|remember|delet|remov|eras|wipe|olvid|borra|oubli|efface|supprim|vergiss|lösch|esque[cç]|dimentic|забуд|удали|忘|删|잊/i;

/** Most languages have no stemmer here, and "Krakowie" must support "Kraków". */
const startsOf = (terms: string[]): string[] => terms.map((term) => term.slice(0, COMPARED_LENGTH));
const substanceOf = (text: string): string[] => startsOf(termsOf(text).filter((term) => !FRAME.has(term)));

/** Models tidy what they quote, so most of its words are enough. */
export function wasQuoted(quote: string, userMessage: string): boolean {
  const said = new Set(wordsOf(userMessage));
  const words = wordsOf(quote);
  return words.length > 0 && words.filter((word) => said.has(word)).length >= (words.length * 2) / 3;
}

function isSupported(content: string, replaced: string | undefined, said: Set<string>): boolean {
  const substance = substanceOf(content);
  const old = new Set(substanceOf(replaced ?? ""));
  // A date is worked out from "tomorrow", so a number counts only when it was said.
  const news = substance.filter((term) => !old.has(term) && (said.has(term) || !/^\d/.test(term)));
  // A correction may only take words away, or change a number.
  if (news.length === 0) return substance.some((term) => old.has(term));
  // Only in English can a fact's frame be told from its substance. In another language one word must do.
  const needed = /\buser\b/i.test(content) ? news.length * MIN_SAID_SHARE : 1;
  return news.filter((term) => said.has(term)).length >= needed;
}

/** The change as far as the user's message and the question that it answers support it. */
export function supportedPart(change: FactChange, userMessage: string, question = ""): FactChange | undefined {
  const said = new Set(startsOf(termsOf(`${question}\n${userMessage}`)));
  if ("content" in change) {
    const replaced = change.action === "update" ? change.fact.content : undefined;
    return isSupported(change.content, replaced, said) ? change : undefined;
  }
  if (change.action === "retire" || ASKS_TO_FORGET.test(`${question}\n${userMessage}`)) return change;
  // Forgetting cannot be undone. A fact that nothing points to is only retired, which keeps its history.
  return substanceOf(change.fact.content).some((term) => said.has(term)) ? change : { ...change, action: "retire" };
}
