// The app whose sessions a release leaves behind. Add to it freely, but keep what it has: old releases used it.
import {
  asTool,
  createAssistant,
  defineTool,
  type ProviderOptions,
  type ToolContext,
  type ToolOptions,
} from "everloop";
import {
  calls,
  fails,
  type ScriptedCall,
  type ScriptedRequest,
  says,
  stalls,
  startScriptedModel,
} from "everloop/testing";
import { reminderTools, todoTools } from "everloop/tools";
import { z } from "zod";
import { survey } from "./loop.js";

export const IMAGE =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
export const UNUSUAL_TEXT =
  "Olá, 世界, שלום, it's \"quoted\" \u0000 \\ \r\n\t\u2028 \ud800 e\u0301 👩‍👩‍👧 {{ x }} '); --";

/** Before the upgrade, slow work never ends, so that it is still open when the worker is killed. */
type Phase = "before" | "after";

/** A message that has the model make these calls. It then repeats their results. */
export const call = (...list: ScriptedCall[]) => `call ${JSON.stringify(list)}`;

export function startModel(phase: Phase) {
  function answer({ userText, step, toolResults }: ScriptedRequest) {
    const [, json] = /^call (.*)$/m.exec(userText) ?? [];
    if (json && step === 0) return calls(...(JSON.parse(json) as [ScriptedCall]));
    if (json) return toolResults.join(" | ").slice(0, 500);
    if (userText === "fail") return fails(401, "No such key.");
    if (userText === "stall" && phase === "before") return stalls("Half a");
    if (userText === "json") return '{"city":"Lisbon"}';
    const usage = { promptTokens: 50, completionTokens: 9, cachedTokens: 20, reasoningTokens: 4 };
    return says(`You said: ${userText.slice(0, 200)}`, userText === "think" ? { reasoning: "Hm.", usage } : {});
  }
  function extract({ messages }: ScriptedRequest) {
    const isNews = JSON.stringify(messages.at(-1)).includes("I live in Lisbon");
    return JSON.stringify({ operations: isNews ? [{ action: "add", content: "User lives in Lisbon" }] : [] });
  }
  return startScriptedModel(answer, { memory: extract, summary: "They spoke of walruses." });
}

export function appFor(provider: ProviderOptions, phase: Phase) {
  const started: string[] = [];
  const tool = (name: string, run: (ctx: ToolContext) => unknown, options: Partial<ToolOptions> = {}) =>
    defineTool({
      name,
      description: name,
      input: z.object({}),
      run: (_input, ctx) => started.push(`${ctx.sessionId} ${name}`) && run(ctx),
      ...options,
    });
  function slow(ctx: ToolContext) {
    ctx.progress(ctx.idempotencyKey);
    return phase === "before" ? new Promise(() => {}) : `Finished ${ctx.idempotencyKey}`;
  }
  const tools = [
    ...todoTools,
    ...reminderTools,
    tool("large", () => Array.from({ length: 20_000 }, (_, line) => `Line ${line % 100} of the report`).join("\n")),
    tool("picture", () => [
      { type: "text", text: UNUSUAL_TEXT },
      { type: "image_url", image_url: { url: IMAGE } },
    ]),
    tool("note", ({ env }) => env.set("note", { z: 1, a: [UNUSUAL_TEXT] }) ?? "Noted", { local: true }),
    tool("pay", () => "Paid", { needsApproval: true }),
    tool("expire", () => "Ran", { needsApproval: true, approvalTimeout: 100 }),
    tool("slow", slow),
    tool("slow_once", slow, { atMostOnce: true, reconcile: () => "Reconciled" }),
  ];
  const common = { model: "gpt-4o", provider, tools, memory: false };
  const buyer = createAssistant({ name: "buyer", ...common });
  const budget = { prices: { "gpt-4o": { input: 2.5, output: 10 } } };
  const topics = [/cat|pet/i, /./];
  return {
    /** Each start of a tool's `run`, as its session and its name. */
    started,
    options: {
      assistants: [
        createAssistant({ name: "helper", ...common, tools: [...tools, asTool(buyer)] }),
        createAssistant({ name: "friend", ...common, memory: true, budget }),
        createAssistant({ name: "brief", ...common, tools: [], contextTokens: 1000 }),
        createAssistant({ name: "hasty", ...common, stepsPerActivity: 5 }),
        createAssistant({ name: "surveyor", ...common, loop: survey }),
      ],
      embeddings: {
        embed: (texts: string[]) =>
          texts.map((text) => topics.map((topic) => Number(topic === topics.find((one) => one.test(text))))),
      },
    },
  };
}
