import { asTool, createAssistant, defineTool } from "everloop";
import { z } from "zod";
import { lookUp } from "./look-up.js";

const order = defineTool({
  name: "order",
  description: "Order a book, and keep a note of it. The shop says later when it has come.",
  input: z.object({ topic: z.string() }),
  external: true,
  background: true,
  local: true,
  atMostOnce: true,
  run: lookUp.run,
  reconcile: lookUp.run,
});

const common = { model: "gpt-4o", memory: false, stepsPerActivity: 25 };
const researcher = createAssistant({ name: "researcher", ...common, tools: [lookUp] });

export default {
  assistants: [createAssistant({ name: "lead", ...common, tools: [asTool(researcher, { background: true }), order] })],
};
