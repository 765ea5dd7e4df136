import { createAssistant } from "everloop";
import { z } from "zod";
import { lookUp } from "./look-up.js";
import { planLoop } from "./plan-loop.js";

const refine = {
  template: "Make a goal of this wish: {{ wish }}",
  functions: { propose: { description: "Propose a goal.", input: z.object({ goal: z.string() }) } },
};
const planner = { name: "planner", model: "gpt-4o", memory: false, tools: [lookUp] };

export default { assistants: [createAssistant({ ...planner, loop: planLoop, strategies: { refine } })] };
