import type { ConversationTurn, Memory } from "everloop/client";
import type { Sample } from "./recall.js";

export interface Speed {
  p50: number;
  p95: number;
  /** Of this process's CPU time, which other load on the machine hardly changes. */
  cpuP95: number;
}

export const USERS = 10;
export const DIMENSIONS = 1536;
const QUERIES = 300;
const TURNS_PER_CONVERSATION = 25;
const TURNS_PER_ROUND = 1000;

/** Pseudo-random vectors, all somewhat alike, so that every search has a full shortlist to score. */
export function syntheticVectors(texts: string[]): Float32Array[] {
  return texts.map((text) => {
    let state = [...text].reduce((hash, character) => Math.imul(hash, 31) + (character.codePointAt(0) ?? 0), 7);
    return new Float32Array(DIMENSIONS).map(() => {
      state = Math.imul(state, 1664525) + 1013904223;
      return 0.3 + (state | 0) / 2 ** 32;
    });
  });
}

/** Gives every user the same number of real turns, repeated as needed. Users take turns, as they would in life. */
export async function fill(memoryOf: (userId: string) => Memory, samples: Sample[], entries: number): Promise<void> {
  const source = samples.flatMap(({ sessions }) => sessions.flatMap(({ turns }) => turns));
  for (let start = 0; start < entries; start += TURNS_PER_ROUND) {
    const turns = Array.from({ length: Math.min(TURNS_PER_ROUND, entries - start) }, (_, offset) => ({
      ...(source[(start + offset) % source.length] as ConversationTurn),
      id: `turn-${start + offset}`,
    }));
    for (let at = 0; at < turns.length; at += TURNS_PER_CONVERSATION) {
      await memoryOf("user-0").addConversation(`chat-${start + at}`, turns.slice(at, at + TURNS_PER_CONVERSATION));
    }
    // Only the first user is searched, so the others' conversations may be long, which fills faster.
    for (let user = 1; user < USERS; user++) await memoryOf(`user-${user}`).addConversation(`chat-${start}`, turns);
  }
}

export async function measureSpeed(memory: Memory, samples: Sample[]): Promise<Speed> {
  const questions = samples.flatMap((sample) => sample.questions);
  const times: number[] = [];
  const cpuTimes: number[] = [];
  for (let index = 0; index < QUERIES; index++) {
    const [started, cpu] = [performance.now(), process.cpuUsage()];
    await memory.search(questions[Math.floor((index * questions.length) / QUERIES)]?.text ?? "");
    times.push(performance.now() - started);
    const { user, system } = process.cpuUsage(cpu);
    cpuTimes.push((user + system) / 1000);
  }
  return { p50: percentile(times, 50), p95: percentile(times, 95), cpuP95: percentile(cpuTimes, 95) };
}

function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length * percent) / 100)] ?? Number.NaN;
}
