import OpenAI from "openai";
import type { Probes } from "../child/contender.ts";
import { MODEL, SYSTEM_MESSAGE, TOOL } from "../work.ts";

export type Message = OpenAI.ChatCompletionMessageParam;
/** Runs one model call or tool call. */
export type RunStep = <T>(name: string, work: () => Promise<T>) => Promise<T>;

const parameters = { type: "object", properties: { key: { type: "string" } }, required: ["key"] };
const tools = [{ type: "function", function: { ...TOOL, parameters } } as const];

/** The tool loop on the `openai` client. A turn resolves to its new messages. */
export function plainLoop(
  baseURL: string,
  probes: Probes,
  step: RunStep,
): (history: Message[], text: string) => Promise<Message[]> {
  const openai = new OpenAI({ baseURL, apiKey: "none", maxRetries: 0 });
  return async (history, text) => {
    const added: Message[] = [{ role: "user", content: text }];
    for (;;) {
      const messages: Message[] = [{ role: "system", content: SYSTEM_MESSAGE }, ...history, ...added];
      const message = await step("callModel", async () => {
        const { choices } = await openai.chat.completions.create({ model: MODEL, messages, tools });
        return choices[0]?.message as OpenAI.ChatCompletionMessage;
      });
      added.push(message);
      if (!message.tool_calls) return added;
      for (const call of message.tool_calls as OpenAI.ChatCompletionMessageFunctionToolCall[]) {
        const content = await step("runTool", async () => probes.lookup(JSON.parse(call.function.arguments).key));
        added.push({ role: "tool", tool_call_id: call.id, content });
      }
    }
  };
}
