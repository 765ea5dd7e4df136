// Writes JavaScript and tests it in a sandbox. With CODING_AGENT set to an agent's command, it can hand over larger jobs.
import { createAssistant } from "everloop";
import { agentTools, codeTool } from "everloop/tools";
import { model } from "../model.js";

const [command, ...args] = process.env.CODING_AGENT?.trim().split(/\s+/) ?? [];

export const code = createAssistant({
  name: "code",
  model,
  systemMessage:
    "You are a programming assistant. Run every piece of JavaScript before you show it, and mend it if it fails.",
  tools: [codeTool({ timeout: "2s" }), ...(command ? agentTools({ command, args, needsApproval: true }) : [])],
});

export default { assistants: [code] };
