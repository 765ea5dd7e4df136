// The baseline: textbook BM25 over lower-case words, with no stemming and no stop words.
import type { Searcher } from "./recall.js";

const K1 = 1.2;
const B = 0.75;

const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

export function plainBm25(): Searcher {
  const documents: { id: string; words: string[]; score: number }[] = [];
  return {
    async addConversation(_id, turns) {
      for (const { id = "", text } of turns) documents.push({ id, words: wordsOf(text), score: 0 });
    },
    async search(query, { limit }) {
      const averageLength = documents.reduce((sum, { words }) => sum + words.length, 0) / documents.length;
      for (const document of documents) document.score = 0;
      for (const word of wordsOf(query)) {
        const having = documents.filter(({ words }) => words.includes(word));
        const rarity = Math.log(1 + (documents.length - having.length + 0.5) / (having.length + 0.5));
        for (const document of having) {
          const count = document.words.filter((other) => other === word).length;
          const norm = K1 * (1 - B + (B * document.words.length) / averageLength);
          document.score += (rarity * count * (K1 + 1)) / (count + norm);
        }
      }
      return documents.toSorted((a, b) => b.score - a.score).slice(0, limit);
    },
  };
}
