import { existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { createAssistant, defineTool, ToolError } from "everloop";
import { z } from "zod";

const echo = defineTool({
  name: "echo",
  description: "Repeats a text.",
  input: z.object({ text: z.string() }),
  run({ text }): string {
    if (text === "nothing") throw new ToolError("There is nothing to repeat.");
    return text;
  },
});

const pay = defineTool({
  name: "pay",
  description: "Pays.",
  input: z.object({ note: z.string() }),
  needsApproval: true,
  run: () => "Paid.",
});

const waitForFile = defineTool({
  name: "wait_for_file",
  description: "Waits until a file exists.",
  input: z.object({ path: z.string() }),
  async run({ path }, { attempt }) {
    while (!existsSync(path)) await delay(20);
    return `Found on attempt ${attempt}.`;
  },
});

// Like a database pool that an app never closes.
setInterval(() => {}, 1000);

export default { assistants: [createAssistant({ name: "clerk", model: "gpt-4o", tools: [echo, pay, waitForFile] })] };
