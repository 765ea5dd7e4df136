// 150 tools, as a data warehouse or a few MCP servers would bring them. The figures are made up.
import { defineTool, type Tool } from "everloop";
import { z } from "zod";

const MARKETS =
  "Austria Belgium Denmark Finland France Germany Greece Ireland Italy Netherlands Norway Poland Portugal Spain Sweden";
const METRICS = {
  revenue: { about: "Money taken, in euros", size: 9000 },
  refunds: { about: "Money paid back, in euros", size: 300 },
  orders: { about: "Orders placed", size: 150 },
  visits: { about: "Visits to the shop's site", size: 6000 },
  signups: { about: "New accounts", size: 40 },
  cancellations: { about: "Subscriptions ended", size: 5 },
  tickets: { about: "Support requests opened", size: 25 },
  shipments: { about: "Parcels sent", size: 140 },
  late_deliveries: { about: "Parcels that came late", size: 4 },
  ad_spend: { about: "Cost of advertising, in euros", size: 700 },
};

export const warehouseTools: Tool[] = MARKETS.split(" ").flatMap((market, index) =>
  Object.entries(METRICS).map(([metric, { about, size }]) =>
    defineTool({
      name: `${market.toLowerCase()}_${metric}`,
      description: `${about}, for ${market}.`,
      input: z.object({ days: z.int().min(1).max(365).default(1).describe("How many days back to add up.") }),
      run: ({ days }) => size * (index + 1) * days,
    }),
  ),
);
