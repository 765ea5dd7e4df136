import { z } from "zod";
import { idSchema } from "../../conversation/validate.js";
import { USAGE_KEYS } from "../../protocol/usage.js";
import { type Route, route } from "../route.js";
import * as schemas from "../schemas.js";

const keys = z
  .string()
  .transform((text): string[] => text.match(/[^,\s]+/g) ?? [])
  .pipe(z.array(z.enum(USAGE_KEYS)));

export const usageRoute: Route = route(
  {
    method: "GET",
    path: "/usage",
    name: "getUsage",
    summary: "Tokens and cost, from the ledger",
    query: z.strictObject({
      by: keys.optional().describe(`Some of ${USAGE_KEYS.join(", ")}, with commas between. Default: one total.`),
      since: z.string().optional().describe("From this day (in UTC) or time on, in ISO 8601."),
      until: z.string().optional().describe("Before this day or time."),
      tenantId: idSchema.optional(),
      userId: idSchema.optional(),
      assistant: idSchema.optional(),
    }),
    returns: z.object({ items: z.array(schemas.UsageRow) }),
  },
  async ({ caller, query }) => ({ items: await caller.usage(query) }),
);
