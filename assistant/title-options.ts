import { z } from "zod";
import type { MemoryOptions } from "./memory-options.js";
import { modelSchema, settingsShape } from "./targets.js";

/** `model` is the one that writes titles, often a cheaper one. Its settings go as they do for memory. */
export interface TitleOptions extends Pick<MemoryOptions, "model" | "provider" | "params" | "providerOptions"> {
  /** Added to the model's instructions, such as "Leave out people's names." */
  instructions?: string;
}

export const titleOptionsSchema: z.ZodType<TitleOptions> = z.strictObject({
  model: modelSchema.optional(),
  ...settingsShape,
  instructions: z.string().optional(),
});
