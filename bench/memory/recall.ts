import type { ConversationTurn } from "everloop/client";

/** One user's conversations, and questions with the ids of the turns that answer them. */
export interface Sample {
  sessions: { id: string; turns: ConversationTurn[] }[];
  questions: { text: string; evidence: string[] }[];
}

/** A `Memory`, or a baseline. */
export interface Searcher {
  addConversation(id: string, turns: ConversationTurn[]): Promise<void>;
  search(query: string, options: { limit: number }): Promise<{ id: string }[]>;
}

const TOP = 10;

/** For each sample, for each question, the share of its evidence turns among the top ten results. */
export async function measureRecall(memoryOf: (userId: string) => Searcher, samples: Sample[]): Promise<number[][]> {
  const shares: number[][] = [];
  for (const [index, { sessions, questions }] of samples.entries()) {
    const memory = memoryOf(`user-${index}`);
    for (const { id, turns } of sessions) await memory.addConversation(id, turns);
    const own: number[] = [];
    for (const { text, evidence } of questions) {
      const found = (await memory.search(text, { limit: TOP })).map(({ id }) => id);
      own.push(evidence.filter((id) => found.includes(id)).length / evidence.length);
    }
    shares.push(own);
  }
  return shares;
}

export function meanPercent(shares: number[]): number {
  return (100 * shares.reduce((sum, share) => sum + share, 0)) / shares.length;
}
