import { createAnthropic } from "@ai-sdk/anthropic";
import { calls, fails, startScriptedModel } from "everloop/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SdkAssembler } from "../../models/ai-sdk/reply.js";
import { classifyError } from "../../models/classify-error.js";
import { ChatAssembler } from "../../models/openai/chat-reply.js";
import { ResponsesAssembler } from "../../models/openai/responses-reply.js";
import { DEFAULT_QUIRKS } from "../../models/quirks.js";
import { ReplyText } from "../../models/reply-text.js";
import { settleReply } from "../../models/settle-reply.js";
import { LIMITS } from "../../protocol/limits.js";
import { delta, errorOf, fragment, generateAt, generateFrom, serveRaw, tool } from "./support.js";

const MEGA = "x".repeat(2 ** 20);
const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;
const item = (index) => ({ type: "response.output_item.added", output_index: index, item: { type: "function_call" } });
const argument = (piece) => ({ type: "response.function_call_arguments.delta", output_index: 0, delta: piece });
const block = (index, content_block) => ({ type: "content_block_start", index, content_block });
const use = (index) => block(index, { type: "tool_use", id: `t${index}`, name: "f", input: {} });
const claudeDelta = (fields) => ({ type: "content_block_delta", index: 0, delta: fields });

test.each([
  ["chat", "characters", () => frame(delta({ content: MEGA }))],
  ["chat", "characters", () => frame(fragment({ index: 0 }, "f", MEGA))],
  ["chat", "tool calls", (n) => frame(fragment({ index: n }, "f", "{}"))],
  ["chat", "levels deep", () => frame(fragment({ index: 0 }, "f", '{"a":'))],
  ["chat", "in one event", () => MEGA],
  ["responses", "characters", () => frame({ type: "response.reasoning_text.delta", delta: MEGA })],
  ["responses", "tool calls", (n) => frame(item(n))],
  ["responses", "levels deep", () => frame(argument("["))],
  [
    "claude",
    "characters",
    (n) => frame(n ? claudeDelta({ type: "text_delta", text: MEGA }) : block(0, { type: "text", text: "" })),
  ],
  ["claude", "tool calls", (n) => frame(use(n))],
  ["claude", "levels deep", (n) => frame(n ? claudeDelta({ type: "input_json_delta", partial_json: "[" }) : use(0))],
])("a reply that never ends is cut off while it streams: %s, %s", async (api, words, next) => {
  let closed: Promise<unknown> | undefined;
  await using server = await serveRaw(async (response) => {
    closed = new Promise((resolve) => response.once("close", resolve));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (let n = 0; !response.destroyed && n < 5000; n++) await new Promise((sent) => response.write(next(n), sent));
  });
  const target =
    api === "claude"
      ? { model: createAnthropic({ ...server.provider, apiKey: "k" })("claude-sonnet-5") }
      : { provider: { api } };

  expect(await errorOf(generateAt(server, target))).toMatchObject({
    code: "TOO_LARGE",
    message: expect.stringContaining(words),
  });
  await closed;
});

test("arguments may nest up to the limit, brackets in text do not count, and encoding them twice does not help", async () => {
  const nested = (levels) => `${'{"a":'.repeat(levels)}"\\"${"[".repeat(500)}"${"}".repeat(levels)}`;
  const ask = (json) => generateFrom(calls("f", json), { tools: [tool("f")] });

  expect((await ask(nested(LIMITS.replyNesting))).calls).toHaveLength(1);
  expect(await errorOf(ask(JSON.stringify(nested(LIMITS.replyNesting + 1))))).toMatchObject({
    kind: "mistake",
    code: "TOO_LARGE",
  });
});

// In quadratic time, each of these would outlast the test's timeout many times over.
test("long runs that tempt a parser to read them again are read once", async () => {
  const text = new ReplyText(true, () => {});
  const assembler = new ChatAssembler(text, DEFAULT_QUIRKS);
  assembler.add(fragment({ id: "a" }, "f", '{"a":"'));
  for (let n = 0; n < 100_000; n++) {
    text.addText(" ".repeat(30));
    assembler.add(fragment({ id: "a" }, "f", "{ a piece of a long text }"));
  }
  expect(assembler.reply().calls).toHaveLength(1);

  await using server = await startScriptedModel([
    fails(400, "input token count model sk-. try again in ".repeat(100_000)),
  ]);
  expect((await errorOf(generateAt(server))).message.length).toBeLessThan(1500);
});

const junk = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constant(undefined));
const mostly = (...values) => fc.oneof({ weight: 8, arbitrary: fc.constantFrom(...values) }, junk);
const some = (fields) => fc.record(fields, { requiredKeys: [] });
const list = (one) => fc.array(one, { maxLength: 2 });
const [index, id, name] = [mostly(0, 1), mostly("a", "b", ""), mostly("f", "g", "")];
const piece = mostly("{", "}", "{}", '"a":1', '{"a":null}', "<think>", "</think>", "\ud83d", "\ude00", "\0", " ", "Hi");
const outputItem = some({
  type: mostly("message", "reasoning", "function_call", "web_search_call"),
  id,
  name,
  arguments: piece,
  content: list(some({ text: piece, annotations: list(some({ type: mostly("url_citation"), url: piece })) })),
});
const ASSEMBLERS = {
  chat: [
    (text) => new ChatAssembler(text, DEFAULT_QUIRKS),
    fc.record({
      choices: list(
        fc.record({
          delta: some({
            content: piece,
            reasoning: piece,
            reasoning_details: list(some({ type: mostly("reasoning.text"), text: piece })),
            tool_calls: list(some({ index, id, function: fc.record({ name, arguments: piece }) })),
          }),
          finish_reason: mostly(null, "stop", "length"),
        }),
      ),
    }),
  ],
  responses: [
    (text) => new ResponsesAssembler(text),
    fc.record({
      type: mostly(
        ..."output_item.added output_item.done output_text.delta reasoning_text.delta function_call_arguments.delta function_call_arguments.done completed"
          .split(" ")
          .map((type) => `response.${type}`),
      ),
      output_index: index,
      item_id: id,
      delta: piece,
      item: outputItem,
      response: some({ output: list(outputItem), usage: junk }),
    }),
  ],
  "AI SDK": [
    (text) => new SdkAssembler(text, []),
    fc.record({
      type: mostly(
        ..."text-start text-delta text-end reasoning-delta tool-input-delta tool-call tool-result source finish finish".split(
          " ",
        ),
      ),
      id,
      toolCallId: id,
      toolName: name,
      delta: piece,
      input: piece,
      result: junk,
      providerExecuted: fc.boolean(),
      providerMetadata: junk,
      finishReason: some({ unified: mostly("stop", "length") }),
    }),
  ],
};

test.each(Object.entries(ASSEMBLERS))(
  "any events on %s end in a message that is safe to store, or in a provider's error",
  (_name, [create, event]) => {
    let settled = 0;
    const holds = (events) => {
      let streamed = "";
      const text = new ReplyText(true, (sent) => {
        if (sent.type === "text") streamed += sent.text;
      });
      const assembler = create(text);
      let message: ReturnType<typeof settleReply>["message"];
      try {
        for (const one of events) assembler.add(one);
        text.end();
        ({ message } = settleReply(assembler.reply(), text.whole.text, { request: { idSeed: "s" }, replayMark: "m" }));
      } catch (error) {
        expect(error).not.toBeInstanceOf(TypeError);
        expect(classifyError(error, { name: "server", keys: [], secrets: [] }, "m").kind).toBe("transient");
        return;
      }
      settled++;
      expect(message.content ?? "").toBe(streamed);
      expect(JSON.stringify(message)).not.toMatch(/(?<!\\)\\u(0000|d[89a-f])/);
      for (const { function: called } of message.tool_calls ?? [])
        expect([called.name, JSON.parse(called.arguments)]).toEqual([expect.stringMatching(/./), expect.any(Object)]);
    };

    fc.assert(fc.property(fc.array(event, { maxLength: 10 }), holds), {
      seed: 1,
      numRuns: 400,
      interruptAfterTimeLimit: 10_000,
    });
    expect(settled).toBeGreaterThan(20);
  },
);
