import { LRUCache } from "lru-cache";
import type { Lesson, ModelTarget } from "./types.js";

/** What this process has found out about one model on one server. */
export interface Learned {
  /** By the setting of reasoning, on which depends what else a model accepts. */
  lessons: Map<string, Lesson[]>;
  /** The warnings that have been raised. */
  told: Set<string>;
  /** The context window, as the server gave it when asked. */
  toldWindow?: { tokens: Promise<number | undefined>; known?: number; until: number };
  /** The most tokens that a request may hold, as a rejection stated it. */
  ceiling?: { tokens: number; until: number };
}

const named = new LRUCache<string, Learned>({ max: 1000 });
const given = new WeakMap<object, Learned>();

export function learnedOf({ model, provider = {} }: ModelTarget): Learned {
  const fresh: Learned = { lessons: new Map(), told: new Set() };
  if (typeof model !== "string") return given.get(model) ?? (given.set(model, fresh) && fresh);
  const { baseURL = process.env.OPENAI_BASE_URL, preset, api, apiKey } = provider;
  // With the key, because limits belong to an account.
  const key = JSON.stringify([model, baseURL, preset, api, apiKey]);
  return named.get(key) ?? (named.set(key, fresh) && fresh);
}
