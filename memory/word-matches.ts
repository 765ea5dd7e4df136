// BM25 within one user's entries.
import type { EntryFilter } from "../prisma/memory/filter.js";
import type { Owner } from "../prisma/memory/owners.js";
import type { Tables } from "../prisma/memory/tables.js";
import { findPostings, findPostingsDuring, MIN_PREFIX_LENGTH, type Posting } from "../prisma/memory/term-index.js";
import { dateTermsIn } from "./date-terms.js";
import { Matches } from "./matches.js";
import type { Period } from "./relative-dates.js";
import { tellingWordsOf } from "./terms.js";
import { stemsOf } from "./word-forms.js";

/** The entries that have one form of a word, or one date. */
interface Found {
  postings: Posting[];
  kind: "word" | "lookalike" | "date";
}

// BM25's k1 and b. A long turn says more, so its length counts less against it than a document's would.
const SATURATION = 0.9;
const LENGTH_WEIGHT = 0.4;
/** The turn that brings a word into a conversation is its source. Later ones often only echo it. */
const ECHO_SHARE = 0.8;
const LOOKALIKE_SHARE = 0.5;
const ENDING_LENGTH = 2;
const MIN_CUT_LENGTH = 4;
const MAX_QUERY_WORDS = 48;

function saturate(count: number, relativeLength: number): number {
  return (count * (SATURATION + 1)) / (count + SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * relativeLength));
}

/** An entry that has several forms of one word counts with the best. */
function scoreWord(owner: Owner, forms: Found[]): Matches {
  const matches = new Matches();
  const averageLength = Math.max(1, owner.length / owner.entries);
  for (const { postings, kind } of forms) {
    const rarity = Math.log(1 + (Math.max(0, owner.entries - postings.length) + 0.5) / (postings.length + 0.5));
    const weight = kind === "lookalike" ? rarity * LOOKALIKE_SHARE : rarity;
    const mentions = new Map<number, number>();
    for (const [count, length, key, thread, position, asks] of postings.sort((a, b) => (a[4] ?? 0) - (b[4] ?? 0))) {
      const earlier = thread === null ? 0 : (mentions.get(thread) ?? 0);
      if (thread !== null) mentions.set(thread, earlier + 1);
      const share = earlier > 0 && kind !== "date" ? ECHO_SHARE : 1;
      matches.raise([key, thread, position, asks], share * weight * saturate(count, length / averageLength));
    }
    for (const [thread, count] of mentions) matches.raiseConversation(thread, weight * saturate(count, 1));
  }
  return matches;
}

/** The stems of each distinct word. A long message has its point at the start or the end. */
function chooseWords(query: string): string[][] {
  const words = [
    ...new Map(
      tellingWordsOf(query)
        .map(stemsOf)
        .map((stems) => [stems.join(), stems]),
    ).values(),
  ];
  const half = MAX_QUERY_WORDS / 2;
  return words.length <= MAX_QUERY_WORDS ? words : [...words.slice(0, half), ...words.slice(-half)];
}

/**
 * The start that a word shares with its completions, and with its forms in a language that has no stemmer here.
 * In English that mostly finds other words, so it is tried only for a word that no entry has. A number is exact.
 */
function startOf([stem = ""]: string[], isFound: boolean): string | undefined {
  if (stem.length < MIN_PREFIX_LENGTH || !/^[\p{L}\p{M}]+$/u.test(stem)) return undefined;
  if (isFound && /^[a-z]+$/.test(stem)) return undefined;
  return stem.slice(0, Math.max(MIN_CUT_LENGTH, stem.length - ENDING_LENGTH));
}

export async function matchWords(
  tables: Tables,
  owner: Owner,
  query: string,
  periods: Period[],
  filter: EntryFilter,
): Promise<Matches> {
  const find = async (terms: string[], match: "whole" | "prefix"): Promise<(term?: string) => Posting[]> => {
    const lists = await findPostings(tables, owner, terms, match, filter);
    return (term = "") => lists[terms.indexOf(term)] ?? [];
  };
  const words = chooseWords(query);
  const dates = [...new Set(dateTermsIn(query))].slice(0, MAX_QUERY_WORDS);
  const having = await find([...words.flat(), ...dates], "whole");
  const starts = words.map((stems) =>
    startOf(
      stems,
      stems.some((stem) => having(stem).length > 0),
    ),
  );
  const startingWith = await find(
    starts.filter((start) => start !== undefined),
    "prefix",
  );

  const matches = new Matches();
  for (const [index, stems] of words.entries()) {
    const forms = stems.map((stem): Found => ({ postings: having(stem), kind: "word" }));
    matches.add(scoreWord(owner, [...forms, { postings: startingWith(starts[index]), kind: "lookalike" }]));
  }
  const dated = dates.map((term) => having(term));
  for (const period of periods) dated.push(await findPostingsDuring(tables, owner, period, filter));
  for (const postings of dated) matches.add(scoreWord(owner, [{ postings, kind: "date" }]));
  return matches;
}
