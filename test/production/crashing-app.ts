import { createAssistant, defineTool, type ProviderOptions } from "everloop";
import { z } from "zod";
import { report } from "../support/report.js";

const work = defineTool({ name: "work", description: "Works.", input: z.object({}), run: () => report("work") });

export default (provider: ProviderOptions) => [
  createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, tools: [work] }),
];
