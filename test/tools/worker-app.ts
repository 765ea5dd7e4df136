import { createAssistant, defineTool, type ProviderOptions, type Tool } from "everloop";
import { commandTool, remember, reminderTools, todoTools } from "everloop/tools";
import { report } from "../support/report.js";
import { stubbornFamily } from "./stubborn-family.js";

/** The same tool, with a point after its work and before its result is stored, at which a test can kill the worker. */
function withPause(tool: Tool) {
  return defineTool({
    ...tool,
    async run(input, ctx) {
      const result = await tool.run(input, ctx);
      await report(tool.name);
      return result;
    },
  });
}

export default (provider: ProviderOptions) => [
  createAssistant({
    name: "helper",
    model: "gpt-4o",
    provider,
    tools: [
      ...[...todoTools, ...reminderTools, remember].map(withPause),
      commandTool({ name: "agent", description: "", command: process.execPath, args: stubbornFamily() }),
    ],
  }),
];
