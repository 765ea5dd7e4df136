// A user's own `Model`, held to the deadlines, limits and form of the built-in ones.
import { z } from "zod";
import { validate } from "../conversation/validate.js";
import { layQuirks } from "./lessons.js";
import type { Model, ModelReply, ModelRequest } from "./model.js";
import { ReplyText } from "./reply-text.js";
import type { Lesson, ProviderOptions, Route } from "./types.js";
import { deadlinesOf, Watchdog } from "./watchdog.js";

const count = z.int().min(0).optional();
const echo = z.record(z.string(), z.json()).optional();
const deltaSchema = z.object({ type: z.enum(["text", "reasoning"]), text: z.string() });
const replySchema: z.ZodType<ModelReply> = z.strictObject({
  finish: z.enum(["stop", "length", "refusal"]),
  calls: z.array(z.object({ id: z.string(), name: z.string(), arguments: z.string(), echo })).optional(),
  usage: z
    .strictObject({
      promptTokens: count,
      completionTokens: count,
      totalTokens: count,
      cachedTokens: count,
      cacheWriteTokens: count,
      reasoningTokens: count,
    })
    .optional(),
  echo,
  hostedCalls: z
    .array(
      z.object({ tool: z.string(), input: z.json(), result: z.json(), isError: z.boolean(), durationMs: z.number() }),
    )
    .optional(),
  sources: z.array(z.object({ url: z.string(), title: z.string() })).optional(),
  warnings: z.array(z.string()).optional(),
});

async function generateWith(model: Model, request: ModelRequest, provider?: ProviderOptions): Promise<ModelReply> {
  using watchdog = new Watchdog(deadlinesOf(provider), request.signal);
  const text = new ReplyText(false, request.onDelta);
  let isOver = false;
  const onDelta = (given: unknown): void => {
    if (isOver) return;
    watchdog.heard();
    const delta = validate(deltaSchema, given, "INVALID_ASSISTANT", `What the model "${model.name}" gave onDelta`);
    if (delta.type === "text") text.addText(delta.text);
    else text.addReasoning(delta.text);
  };
  try {
    const reply = await watchdog.guard(() => model.generate({ ...request, signal: watchdog.signal, onDelta }));
    text.end();
    return validate(replySchema, reply, "INVALID_ASSISTANT", `The reply of the model "${model.name}"`);
  } finally {
    isOver = true;
  }
}

export function ownRoute(model: Model, provider: ProviderOptions | undefined, lessons: Lesson[]): Route {
  return {
    model: {
      name: model.name,
      accepts: model.accepts?.bind(model),
      generate: (request) => generateWith(model, request, provider),
    },
    mark: `own/${model.name}`,
    quirks: layQuirks([], lessons, provider),
    toolImages: true,
    server: async () => ({ name: "The provider", keys: [], secrets: [], keySetting: "the model's key" }),
  };
}
