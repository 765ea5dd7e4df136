import type { Place } from "../prisma/memory/entries.js";
import type { EntryFilter } from "../prisma/memory/filter.js";
import type { Owner } from "../prisma/memory/owners.js";
import type { Tables } from "../prisma/memory/tables.js";
import { findPostings, findTurnsAt, type Posting } from "../prisma/memory/term-index.js";
import { dateTermsIn } from "./date-terms.js";
import { termsOf } from "./terms.js";

/** Scores by entry key. */
export type Scores = Map<number, number>;

// BM25's k1 and b. A long turn says more, so its length counts less against it than a document's would.
const SATURATION = 0.9;
const LENGTH_WEIGHT = 0.4;
/** What a turn passes to those at these distances: people carry a subject on without naming it again. */
const NEIGHBOUR_SHARES = [
  { distance: -2, share: 0.15 },
  { distance: -1, share: 0.2 },
  { distance: 1, share: 0.2 },
  { distance: 2, share: 0.25 },
];
/** A question tells less than its answer, so it keeps less and passes more on. */
const QUESTION_SHARE = 0.75;
const ANSWER_SHARE = 0.6;
const CONVERSATION_SHARE = 0.3;
const NAMED_SPEAKER_BOOST = 1.5;
const MAX_QUERY_TERMS = 48;

interface Conversation {
  /** How well the conversation as a whole matches. */
  score: number;
  turns: Map<number, number>;
}

function saturate(count: number, relativeLength: number): number {
  return (count * (SATURATION + 1)) / (count + SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * relativeLength));
}

function addTo(scores: Map<number, number>, key: number, score: number): void {
  scores.set(key, (scores.get(key) ?? 0) + score);
}

function scorePostings(owner: Owner, lists: Posting[][]): { facts: Scores; conversations: Map<number, Conversation> } {
  const facts: Scores = new Map();
  const conversations = new Map<number, Conversation>();
  const averageLength = Math.max(1, owner.length / owner.entries);
  for (const postings of lists) {
    const rarity = Math.log(1 + (Math.max(0, owner.entries - postings.length) + 0.5) / (postings.length + 0.5));
    const mentions = new Map<Conversation, number>();
    for (const [key, count, length, thread, position, asks] of postings) {
      const score = rarity * saturate(count, length / averageLength);
      if (thread === null || position === null) {
        // A fact is its own context. Without that share, any turn of the same words would outrank it.
        addTo(facts, key, score * (1 + 2 * CONVERSATION_SHARE));
        continue;
      }
      const conversation = conversations.get(thread) ?? { score: 0, turns: new Map() };
      conversations.set(thread, conversation);
      mentions.set(conversation, (mentions.get(conversation) ?? 0) + 1);
      addTo(conversation.turns, position, asks ? score * QUESTION_SHARE : score);
      for (const { distance, share } of NEIGHBOUR_SHARES) {
        if (position + distance < 0) continue;
        addTo(conversation.turns, position + distance, score * (distance === 1 && asks ? ANSWER_SHARE : share));
      }
    }
    for (const [conversation, count] of mentions) conversation.score += rarity * saturate(count, 1);
  }
  return { facts, conversations };
}

function bestPlaces(conversations: Map<number, Conversation>, limit: number): (Place & { score: number })[] {
  // Sorting bare numbers to find the cut is several times faster than sorting every place.
  const scores: number[] = [];
  for (const { turns, score: context } of conversations.values()) {
    for (const score of turns.values()) scores.push(score + CONVERSATION_SHARE * context);
  }
  const cut = new Float64Array(scores).sort().at(-limit) ?? 0;
  const places: (Place & { score: number })[] = [];
  let index = 0;
  for (const [thread, { turns }] of conversations) {
    for (const position of turns.keys()) {
      const score = scores[index++] ?? 0;
      if (score >= cut) places.push({ thread, position, score });
    }
  }
  return places.sort((a, b) => b.score - a.score || b.thread - a.thread || a.position - b.position).slice(0, limit);
}

/** A long message has its point at the start or the end. */
function chooseTerms(query: string): string[] {
  const terms = [...new Set([...termsOf(query), ...dateTermsIn(query)])];
  const half = MAX_QUERY_TERMS / 2;
  return terms.length <= MAX_QUERY_TERMS ? terms : [...terms.slice(0, half), ...terms.slice(-half)];
}

/** Scores every matching fact and the best `depth` turns: BM25 within the user's own entries, and a turn's context. */
export async function rankByText(
  tables: Tables,
  owner: Owner,
  query: string,
  filter: EntryFilter,
  depth: number,
): Promise<Scores> {
  const terms = chooseTerms(query);
  const { facts: scores, conversations } = scorePostings(owner, await findPostings(tables, owner, terms, filter));
  const places = bestPlaces(conversations, depth);
  const scoreAt = new Map(places.map(({ thread, position, score }) => [`${thread} ${position}`, score]));
  const turns = await findTurnsAt(tables, places, filter);
  const speakers = [...new Set(turns.map(({ speaker }) => speaker))];
  const named = speakers.filter((speaker) => termsOf(speaker ?? "").some((term) => terms.includes(term)));
  for (const { key, thread, position, speaker } of turns) {
    const boost = named.includes(speaker) ? NAMED_SPEAKER_BOOST : 1;
    scores.set(key, boost * (scoreAt.get(`${thread} ${position}`) ?? 0));
  }
  return scores;
}
