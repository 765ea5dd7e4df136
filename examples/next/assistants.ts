import { createAssistant, defineTool } from "everloop";
import { z } from "zod";

const refund = defineTool({
  name: "refund",
  description: "Return the money for an order.",
  input: z.object({ orderId: z.string() }),
  needsApproval: true,
  run: ({ orderId }) => `Refunded ${orderId}.`,
});

const getTimeZone = defineTool({
  name: "get_time_zone",
  description: "The time zone of the customer's browser.",
  input: z.object({}),
  external: true,
  completer: "user",
  output: z.object({ timeZone: z.string() }),
});

export const shop = createAssistant({
  name: "shop",
  model: "gpt-6-luna",
  systemMessage: "You help a shop's customers with their orders.",
  tools: [refund, getTimeZone],
});

export default { assistants: [shop] };
