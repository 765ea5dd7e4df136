// How some families of embedding models are used: the prefixes and pooling are their authors', the numbers measured.

export interface Prefixes {
  query: string;
  entry: string;
}

export type Pooling = "mean" | "cls";

interface Habits {
  prefixes: Partial<Prefixes>;
  pooling: Pooling;
  minSimilarity: number;
  /** How many entries a search compares exactly, at least. */
  shortlist: number;
}

const USUAL: Habits = { prefixes: {}, pooling: "mean", minSimilarity: 0.2, shortlist: 200 };

const FAMILIES: [name: RegExp, habits: Partial<Habits>][] = [
  [/\ball-minilm/, { minSimilarity: 0.15 }],
  // E5 finds even unrelated texts very alike, so their signatures differ in few bits.
  [
    /\be5-(?:small|base|large)(?!.*instruct)/,
    { prefixes: { query: "query: ", entry: "passage: " }, minSimilarity: 0.77, shortlist: 600 },
  ],
  [/\bnomic-embed-text/, { prefixes: { query: "search_query: ", entry: "search_document: " } }],
  [
    /\bbge-(?:small|base|large)-en|\bmxbai-embed-large/,
    { prefixes: { query: "Represent this sentence for searching relevant passages: " }, pooling: "cls" },
  ],
];

/** By the last part of a model's name or path. */
export function habitsOf(model: string): Habits {
  const name = model.toLowerCase().split(/[/\\]/).findLast(Boolean) ?? "";
  return { ...USUAL, ...FAMILIES.find(([pattern]) => pattern.test(name))?.[1] };
}
