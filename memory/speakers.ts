// What it means for a search who said a turn.
import type { Speaker } from "../prisma/memory/turns.js";
import { fold, termsOf } from "./terms.js";

const NAMED_SPEAKER_BOOST = 1.5;
const MIN_WORDY_WEIGHT = 0.5;
/** Every speaker is credited with this many average words, so that a few short turns decide nothing. */
const PRIOR_LENGTH = 50;
/** "What did you recommend?" asks for the words of whoever is being asked. */
const ASKS_FOR_REPLY =
  /\b(?:(?:did|have|had) you|you(?:['’]ve| had| have)? (?:\w+ed|said|told|gave|wrote|made|sent)|your (?:\w+ )?(?:answer|reply|advice|suggestion|recommendation)s?)\b/;
const NAME = /(\p{L}[\p{L}\p{M}]*)(['’]s\b)?/gu;

/**
 * What each speaker's turns are multiplied by. One who writes far more than the others, as an assistant does, matches
 * more queries by chance, and counts that much less.
 */
export function weighSpeakers(query: string, speakers: Speaker[]): (name: string) => number {
  const total = (part: "turns" | "length"): number => speakers.reduce((sum, speaker) => sum + speaker[part], 0);
  const averageLength = total("length") / total("turns");
  const terms = new Set(termsOf(query));
  const asksForReply = ASKS_FOR_REPLY.test(fold(query));

  function weigh(name: string): number {
    if (termsOf(name).some((term) => terms.has(term))) return NAMED_SPEAKER_BOOST;
    const speaker = speakers.find((known) => known.name === name);
    if (!speaker || asksForReply) return 1;
    const brevity = (averageLength * speaker.turns + PRIOR_LENGTH) / (speaker.length + PRIOR_LENGTH);
    return Math.max(MIN_WORDY_WEIGHT, Math.min(1, brevity));
  }

  const weights = new Map<string, number>();
  return (name) => {
    const weight = weights.get(name) ?? weigh(name);
    weights.set(name, weight);
    return weight;
  };
}

/**
 * The query as its subject would have been asked it: "Where does Ada work?" becomes "Where does you work?". A name
 * dominates a vector, and would find every greeting that holds it. The speaker's weight does the name's work.
 */
export function addressSpeakers(query: string, speakers: Speaker[]): string {
  // A name in lower case is a role, such as "user", and an ordinary word in a query.
  const names = new Set(speakers.filter(({ name }) => !/^\p{Ll}/u.test(name)).map(({ name }) => fold(name)));
  if (termsOf(query).length < 2) return query;
  return query.replace(NAME, (match, word: string, possessive?: string) => {
    if (!names.has(fold(word))) return match;
    return possessive ? "your" : "you";
  });
}
