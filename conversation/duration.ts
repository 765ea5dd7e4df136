import { type Duration, msToNumber } from "@temporalio/common/time";
import { z } from "zod";

export type { Duration };

export const durationSchema: z.ZodType<number> = z.union([z.number(), z.string()]).transform((value, ctx) => {
  try {
    const ms = msToNumber(value as Duration);
    if (ms > 0) return ms;
  } catch {
    // Reported below, with the forms that work.
  }
  ctx.addIssue('Use a positive number of milliseconds, or text such as "30s"');
  return z.NEVER;
});
