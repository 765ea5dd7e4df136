import { z } from "zod";
import { idSchema, validate } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import { sumLedger, type UsageTotals } from "../prisma/ledger/report.js";
import { EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { type Purpose, USAGE_KEYS, type UsageKey } from "../protocol/usage.js";

export interface UsageOptions<Key extends UsageKey = UsageKey> {
  /** Default: none, which gives one row with the total. */
  by?: readonly Key[];
  /** From this time on. Text is ISO 8601: a day, which starts in UTC, or a time with its offset. */
  since?: Date | string;
  /** Before this time. */
  until?: Date | string;
  tenantId?: string;
  userId?: string;
  assistant?: string;
}

export interface UsageGroup {
  /** `null` for sessions without one. */
  tenant: string | null;
  /** `null` for those who were erased. */
  user: string | null;
  assistant: string;
  model: string;
  purpose: Purpose;
  /** In UTC, as `2026-05-16` and `2026-05`. */
  day: string;
  month: string;
}

export type UsageRow<Key extends UsageKey = never> = Pick<UsageGroup, Key> & UsageTotals;

export const timeSchema = z
  .union(
    [z.date(), z.iso.date(), z.iso.datetime({ offset: true })],
    'Use a day such as "2026-05-16", or a time such as "2026-05-16T08:00:00Z"',
  )
  .transform((given) => new Date(given))
  .refine((date) => date.getUTCFullYear() >= 1 && date.getUTCFullYear() <= 9999, "Use a year from 1 to 9999")
  .optional();

const optionsSchema = z.strictObject({
  by: z
    .array(z.enum(USAGE_KEYS))
    .default([])
    .transform((keys) => [...new Set(keys)]),
  since: timeSchema,
  until: timeSchema,
  tenantId: idSchema.optional(),
  userId: idSchema.optional(),
  assistant: idSchema.optional(),
});

export async function reportUsage<Key extends UsageKey>(
  db: Database,
  options: UsageOptions<Key>,
): Promise<UsageRow<Key>[]> {
  const filter = validate(optionsSchema, options, "INVALID_ARGUMENT", "An option of usage");
  const rows = await sumLedger(db, filter, LIMITS.usageRows + 1);
  if (rows.length <= LIMITS.usageRows) return rows as UsageRow<Key>[];
  throw new EverloopError(
    "TOO_LARGE",
    `The report has over ${LIMITS.usageRows} rows. Group by fewer keys, or ask for a shorter time.`,
  );
}
