import { createAssistant, defineTool } from "everloop";
import type { ScriptedModel } from "everloop/testing";
import { z } from "zod";
import { report } from "../support/report.js";

const note = defineTool({
  name: "note",
  description: "Remembers something.",
  input: z.object({ fact: z.string() }),
  async run({ fact }, { memory }) {
    await memory.add(fact);
    await report("noted");
    return "Noted.";
  },
});

export default (provider: ScriptedModel["provider"]) => [
  createAssistant({ name: "helper", model: "gpt-4o", provider, tools: [note] }),
];
