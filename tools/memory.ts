import { z } from "zod";
import { defineTool, ToolError } from "../assistant/index.js";
import { preview } from "../conversation/text.js";
import { idSchema } from "../conversation/validate.js";

const LONGEST_RECALLED = 2000;

/** A retry adds no second copy: `ctx.memory` writes under the call's idempotency key. */
export const remember = defineTool({
  name: "remember",
  sideEffects: false,
  description: "Save a fact about the user for later conversations.",
  input: z.object({ fact: z.string().trim().min(1).max(10_000).describe("One sentence that makes sense by itself.") }),
  async run({ fact }, { memory }) {
    const { id, content } = await memory.add(fact);
    return { id, remembered: content };
  },
});

export const recall = defineTool({
  name: "recall",
  sideEffects: false,
  description: "Search what is remembered about the user: saved facts and earlier conversations.",
  input: z.object({ query: z.string().trim().min(1), limit: z.int().min(1).max(50).default(5) }),
  async run({ query, limit }, { memory }) {
    const matches = await memory.search(query, { limit });
    return matches.map(({ id, kind, content, at }) => ({ id, kind, content: preview(content, LONGEST_RECALLED), at }));
  },
});

export const forget = defineTool({
  name: "forget",
  description: "Delete one memory for good, when the user asks for that. Take its id from recall.",
  input: z.object({ id: idSchema }),
  async run({ id }, { memory, attempt }) {
    // An earlier attempt may have deleted it just before a crash.
    if ((await memory.delete(id)) || attempt > 1) return "Forgotten.";
    throw new ToolError(`No memory has the id "${id}". Call recall to see the ids.`);
  },
});
