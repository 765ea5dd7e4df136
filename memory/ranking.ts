// Turns the matches by words and by meaning into one order, in which a turn is judged with what surrounds it.
import type { Place } from "../prisma/memory/entries.js";
import type { EntryFilter } from "../prisma/memory/filter.js";
import type { Tables } from "../prisma/memory/tables.js";
import { findTurnsAt } from "../prisma/memory/turns.js";
import type { Matches } from "./matches.js";

/** By an entry's key, or by a turn's position. */
type Scores = Map<number, number>;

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
/** People open a conversation with their news, or with the circumstances of their request. */
const OPENING_BOOST = 1.25;
/** A fact is its own context. Without that, a turn of the same words would outrank it. */
const FACT_BOOST = (1 + CONVERSATION_SHARE) * OPENING_BOOST + 0.1;

interface Conversation {
  /** How well the conversation as a whole matches. */
  score: number;
  turns: Scores;
}

function addTo(scores: Scores, key: number, score: number): void {
  scores.set(key, (scores.get(key) ?? 0) + score);
}

class Tally {
  readonly facts: Scores = new Map();
  private readonly conversations = new Map<number, Conversation>();

  /** Adds one measure's matches, scaled so that its best has 1. `neighbours` says which of those gain too. */
  add(matches: Matches, neighbours: "all" | "matched"): void {
    const scale = 1 / matches.bestScore;
    for (const [thread, score] of matches.conversations) this.conversation(thread).score += score * scale;
    for (const { site, score } of matches.entries.values()) {
      const [key, thread, position, asks] = site;
      if (thread === null || position === null) addTo(this.facts, key, score * scale * FACT_BOOST);
      else addTo(this.conversation(thread).turns, position, score * scale * (asks ? QUESTION_SHARE : 1));
    }
    for (const { site, score } of matches.entries.values()) {
      const [, thread, position, asks] = site;
      if (thread === null || position === null) continue;
      const { turns } = this.conversation(thread);
      for (const { distance, share } of NEIGHBOUR_SHARES) {
        if (neighbours === "all" ? position + distance < 0 : !turns.has(position + distance)) continue;
        addTo(turns, position + distance, score * scale * (distance === 1 && asks ? ANSWER_SHARE : share));
      }
    }
  }

  bestPlaces(limit: number): (Place & { score: number })[] {
    // Sorting bare numbers to find the cut is several times faster than sorting every place.
    const scores: number[] = [];
    for (const { turns, score: context } of this.conversations.values()) {
      for (const [position, score] of turns) {
        scores.push((score + CONVERSATION_SHARE * context) * (position === 0 ? OPENING_BOOST : 1));
      }
    }
    const cut = new Float64Array(scores).sort().at(-limit) ?? 0;
    const places: (Place & { score: number })[] = [];
    let index = 0;
    for (const [thread, { turns }] of this.conversations) {
      for (const position of turns.keys()) {
        const score = scores[index++] ?? 0;
        if (score >= cut) places.push({ thread, position, score });
      }
    }
    return places.sort((a, b) => b.score - a.score || b.thread - a.thread || a.position - b.position).slice(0, limit);
  }

  private conversation(thread: number): Conversation {
    let conversation = this.conversations.get(thread);
    if (!conversation) {
      conversation = { score: 0, turns: new Map() };
      this.conversations.set(thread, conversation);
    }
    return conversation;
  }
}

/** Scores every matching fact and the best `depth` turns. Words and meaning weigh the same. */
export async function rank(
  tables: Tables,
  { words, meaning }: { words: Matches; meaning: Matches | undefined },
  weightOf: (speaker: string) => number,
  filter: EntryFilter,
  depth: number,
): Promise<Scores> {
  const tally = new Tally();
  tally.add(words, "all");
  // Some entry is always the nearest in meaning, which is too little reason to return its neighbours.
  if (meaning) tally.add(meaning, "matched");

  const places = tally.bestPlaces(depth);
  const scoreAt = new Map(places.map(({ thread, position, score }) => [`${thread} ${position}`, score]));
  const scores = tally.facts;
  for (const { key, thread, position, speaker } of await findTurnsAt(tables, places, filter)) {
    scores.set(key, weightOf(speaker) * (scoreAt.get(`${thread} ${position}`) ?? 0));
  }
  return scores;
}
