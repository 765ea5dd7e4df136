import type { UsageKey } from "../../client/index.js";
import { withClient } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, printJson, printTable } from "../terminal.js";

interface UsageFlags extends GlobalOptions {
  by: string;
  since?: string;
  until?: string;
  tenant?: string;
  user?: string;
}

export function usage({ since, until, tenant: tenantId, user: userId, ...options }: UsageFlags): Promise<void> {
  return withClient(options, async (client) => {
    const by = (options.by.match(/[^,\s]+/g) ?? []) as UsageKey[];
    const rows = await client.usage({ by, since, until, tenantId, userId });
    if (options.json) return printJson(rows);
    if (rows.length === 0) return note("No usage.");
    printTable([
      [...by.map((key) => key.toUpperCase()), "IN", "CACHED", "OUT", "TOTAL", "COST"],
      ...rows.map((row) => [
        ...by.map((key) => row[key] ?? "-"),
        ...[row.promptTokens, row.cachedTokens, row.completionTokens, row.totalTokens].map(String),
        row.cost.toFixed(4),
      ]),
    ]);
  });
}
