import type { Memory } from "everloop/client";
import type { Sample } from "./locomo.js";

const TOP = 10;

/** For each conversation, for each question, the share of its evidence turns among the top ten results. */
export async function measureRecall(memoryOf: (userId: string) => Memory, samples: Sample[]): Promise<number[][]> {
  const shares: number[][] = [];
  for (const [index, { sessions, questions }] of samples.entries()) {
    const memory = memoryOf(`locomo-${index}`);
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
