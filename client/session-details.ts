import { z } from "zod";
import { type Duration, durationSchema } from "../conversation/duration.js";
import { cleanText } from "../conversation/text.js";
import { idSchema } from "../conversation/validate.js";
import type { Json } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";

/** What is left out stays as it is. */
export interface SessionDetails {
  /** `null` removes it. */
  title?: string | null;
  /** The application's own values, which no model sees. They replace the stored ones key by key, and `null` removes a key. */
  metadata?: Record<string, Json>;
  /** It is erased after this long without a change. `null` goes back to the workers' `retention.ttl`. */
  ttl?: Duration | "never" | null;
}

export const retentionTimeSchema: z.ZodType<number> = durationSchema.refine(
  (ms) => ms >= LIMITS.shortestRetentionMs && ms <= LIMITS.longestRetentionMs,
  "Use from a second to 100 years. A number is in milliseconds",
);

export const titleSchema: z.ZodType<string, string> = z.string().max(LIMITS.titleLength).overwrite(cleanText).trim();

export const metadataSchema: z.ZodType<Record<string, Json>> = z.record(idSchema, z.json("Expected JSON"));

export const detailsShape = {
  title: titleSchema
    .nullable()
    .transform((title) => title || null)
    .optional(),
  metadata: metadataSchema.optional(),
  ttl: z
    .union(
      [z.literal("never"), retentionTimeSchema],
      'Use a time from a second to 100 years, such as "30 days", or "never"',
    )
    .nullish(),
};

export const detailsSchema = z.strictObject(detailsShape);
