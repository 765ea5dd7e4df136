import { createAssistant, defineTool, type ProviderOptions } from "everloop";
import { z } from "zod";

export const refund = defineTool({
  name: "refund",
  description: "Return money.",
  input: z.object({ order: z.string() }),
  needsApproval: true,
  run: ({ order }) => `Refunded ${order}.`,
});

export default (provider: ProviderOptions) => [
  createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, tools: [refund] }),
];
