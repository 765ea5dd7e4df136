import { z } from "zod";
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
}

export const titleSchema: z.ZodType<string, string> = z.string().max(LIMITS.titleLength).overwrite(cleanText).trim();

export const metadataSchema: z.ZodType<Record<string, Json>> = z.record(idSchema, z.json("Expected JSON"));

export const detailsShape = {
  title: titleSchema
    .nullable()
    .transform((title) => title || null)
    .optional(),
  metadata: metadataSchema.optional(),
};

export const detailsSchema = z.strictObject(detailsShape);
