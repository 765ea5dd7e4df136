import { temporalProvider } from "@temporalio/ai-sdk/workflow";
import {
  allHandlersFinished,
  condition,
  continueAsNew,
  defineUpdate,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { generateText, type ModelMessage, stepCountIs, tool } from "ai";
import { z } from "zod";

export interface ChatOptions {
  model: string;
  system: string;
  tool: { name: string; description: string };
  /** Whether to continue as new when the server suggests it, which Temporal advises for long workflows. */
  rollsOver: boolean;
}

const { lookup } = proxyActivities<{ lookup(key: string): Promise<string> }>({ startToCloseTimeout: "1 minute" });

export async function chat(options: ChatOptions, messages: ModelMessage[] = []): Promise<void> {
  const { name, description } = options.tool;
  const tools = {
    [name]: tool({ description, inputSchema: z.object({ key: z.string() }), execute: ({ key }) => lookup(key) }),
  };
  setHandler(defineUpdate<string, [string]>("message"), async (content) => {
    messages.push({ role: "user", content });
    const { steps, text } = await generateText({
      model: temporalProvider.languageModel(options.model),
      system: options.system,
      messages,
      tools,
      stopWhen: stepCountIs(25),
    });
    messages.push(...steps.flatMap((step) => step.response.messages));
    return text;
  });
  await condition(() => options.rollsOver && workflowInfo().continueAsNewSuggested && allHandlersFinished());
  await continueAsNew<typeof chat>(options, messages);
}
