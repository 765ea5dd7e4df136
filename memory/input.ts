import { z } from "zod";
import { cleanJson, cleanText } from "../conversation/text.js";
import { idSchema, validate } from "../conversation/validate.js";
import { LIMITS } from "../protocol/limits.js";
import { toJson } from "../protocol/to-json.js";
import { isTimeZone } from "./relative-dates.js";
import type { MemoryMetadata } from "./types.js";

const UNREADABLE_ESCAPE = /(?<!\\)(?:\\\\)*\\u(?:0000|d[89a-f])/;

const text = z
  .string()
  .max(LIMITS.memoryContentLength, "Use at most 1,000,000 characters, or split it into several entries")
  .transform(cleanText);
const content = text.refine((value) => value.trim() !== "", "Give some text");

const metadata = z
  .record(z.string(), z.unknown())
  .transform((value, context) => {
    try {
      return cleanJson(toJson(value));
    } catch {
      context.addIssue("Use values that JSON can hold, with no cycle");
      return z.NEVER;
    }
  })
  // PostgreSQL cannot filter on JSON with such a key, at any depth. Values are clean by now.
  .refine((json) => !UNREADABLE_ESCAPE.test(json), "Use keys without NUL or half a character")
  .refine((json) => json.length <= LIMITS.memoryMetadataLength, "Use at most 64 KB of JSON")
  .transform((json): MemoryMetadata => JSON.parse(json));

const TIME_HINT = 'Use a Date, or ISO 8601 text such as "2025-05-08T13:56:00Z"';
const time = z
  .union([z.date(), z.number(), z.string()], TIME_HINT)
  .transform((value) => new Date(value))
  .refine((date) => !Number.isNaN(date.getTime()), TIME_HINT);

const scalar = z.union(
  [z.string().transform(cleanText), z.number(), z.boolean(), z.null()],
  "Filter by a string, a number, a boolean or null",
);

const filter = z
  .strictObject(
    {
      kind: z.enum(["fact", "turn"]).optional(),
      metadata: z.record(z.string().transform(cleanText), scalar).optional(),
      after: time.optional(),
      before: time.optional(),
      sessionId: idSchema.optional(),
      conversationId: idSchema.optional(),
    },
    "A filter takes kind, after, before, sessionId, conversationId and metadata, as in { metadata: { topic: 'travel' } }",
  )
  .default({});

const turn = z.object({
  id: idSchema.optional(),
  speaker: z.string().trim().min(1).max(200).transform(cleanText),
  text,
  at: time.optional(),
  metadata: metadata.optional(),
});
export type ParsedTurn = z.output<typeof turn>;

export const inputs = {
  add: z.strictObject({ content, metadata: metadata.default({}) }),
  addConversation: z.object({
    id: idSchema,
    turns: z
      .array(z.unknown())
      .max(LIMITS.memoryTurnsPerCall, "Add at most 100,000 turns in one call")
      .pipe(z.array(turn)),
  }),
  search: z.strictObject({
    query: z.string(),
    limit: z.int().min(1).max(1000).default(10),
    filter,
    now: time.optional(),
    timeZone: z.string().refine(isTimeZone, "Use an IANA name such as America/New_York, or UTC+2").optional(),
  }),
  list: z.strictObject({ limit: z.int().min(1).max(100_000).default(100), after: idSchema.optional(), filter }),
  update: z
    .strictObject(
      { content: content.optional(), metadata: metadata.optional() },
      "Pass the changes as { content, metadata }",
    )
    .refine((changes) => changes.content ?? changes.metadata, "Give content, metadata or both"),
};

export function parse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  return validate(schema, value, "INVALID_ARGUMENT", what);
}

export function parseId(id: unknown): string {
  return parse(idSchema, id, "The memory's id");
}
