import { convertToModelMessages, readUIMessageStream, stepCountIs, streamText, tool } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { expect, test } from "vitest";
import { z } from "zod";
import { parseTranscript } from "../../conversation/transcript.js";
import { collect, startApp } from "../support/app.js";

const PNG = "iVBORw0KGgo=";
const PDF = btoa("%PDF-1.4");
const image = { type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } };
const pdf = { type: "file", file: { filename: "a.pdf", file_data: `data:application/pdf;base64,${PDF}` } };

const text = (value) => ({ type: "text", text: value });
const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });
const call = (id, name = "look", input = '{"city":"Oslo"}') => ({
  id,
  type: "function",
  function: { name, arguments: input },
});
const calling = (content, ...tool_calls) => ({ role: "assistant", content, tool_calls });
const result = (tool_call_id, content) => ({ role: "tool", tool_call_id, content });
const ui = (...parts) => ({ id: "m1", role: "assistant", parts });
const OSLO = { city: "Oslo" };

/** What the AI SDK itself makes of a reply with reasoning, a tool that works, a tool that fails and an answer. */
async function replyOfAiSdk() {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const block = (kind, delta) =>
    ["start", "delta", "end"].map((stage) => ({ type: `${kind}-${stage}`, id: kind, delta }));
  const called = (toolCallId, toolName) => ({ type: "tool-call", toolCallId, toolName, input: JSON.stringify(OSLO) });
  const finish = (unified) => ({ type: "finish", finishReason: { unified }, usage });
  const steps = [
    [
      ...block("reasoning", "Hm."),
      ...block("text", "Looking."),
      called("c1", "look"),
      called("c2", "book"),
      finish("tool-calls"),
    ],
    [...block("text", "It is cold."), finish("stop")],
  ];
  const inputSchema = z.object({ city: z.string() });
  const reply = streamText({
    model: new MockLanguageModelV3({ doStream: async () => ({ stream: convertArrayToReadableStream(steps.shift()) }) }),
    prompt: "Weather?",
    stopWhen: stepCountIs(2),
    tools: {
      look: tool({ inputSchema, execute: () => ({ celsius: -3 }) }),
      book: tool({ inputSchema, execute: () => Promise.reject(new Error("Sold out")) }),
    },
  });
  const stream = reply.toUIMessageStream({ onError: (error) => error.message ?? error });

  const shown = (await collect(readUIMessageStream({ stream }))).at(-1);
  return { shown, sent: (await reply.response).messages };
}

test("the AI SDK's UI messages and model messages give the same history, and a session goes on from it", async () => {
  const { shown, sent } = await replyOfAiSdk();
  const files = [
    { type: "file", mediaType: "image/png", url: image.image_url.url },
    { type: "file", mediaType: "application/pdf", filename: "a.pdf", url: pdf.file.file_data },
  ];
  const question = { id: "m0", role: "user", parts: [text("Weather?"), ...files] };
  const history = [
    user([text("Weather?"), image, pdf]),
    calling("Looking.", call("c1"), call("c2", "book")),
    result("c1", '{"celsius":-3}'),
    result("c2", "Error: Sold out"),
    assistant("It is cold."),
  ];
  expect(parseTranscript(await convertToModelMessages([question, shown]), "It")).toEqual(history);
  expect(parseTranscript(sent, "It")).toEqual(history.slice(1));

  const app = await startApp();
  const session = await app.session();
  await session.setHistory([question, shown]);
  expect(await session.getHistory()).toEqual(history);
  await session.processMessage("Thanks");
  expect(app.model.requests[0].messages.slice(1, 5)).toMatchObject(history.slice(1));
});

test.each([
  ["a refusal", [{ role: "assistant", content: null, refusal: "I can't." }], [assistant("I can't.")]],
  [
    "a call and an empty result with an application's own fields",
    [calling(null, call("c1")), result("c1", "")].map((message) => ({ ...message, savedAt: "Monday" })),
    [calling(null, call("c1")), result("c1", "")],
  ],
  [
    "an empty reply with an application's own fields",
    [{ ...assistant(""), model: "gpt-4o", tokens: 3, savedAt: new Date() }],
    [assistant("")],
  ],
  ["text beside parts that have none", [{ ...ui({ type: "step-start" }), content: "Hi" }], [assistant("Hi")]],
  [
    "an output that is a Map",
    [ui({ type: "tool-look", toolCallId: "c1", state: "output-available", input: OSLO, output: new Map([["a", 1]]) })],
    [calling(null, call("c1")), result("c1", '{"a":1}')],
  ],
  ["a refusal part", [assistant([{ type: "refusal", refusal: "No." }])], [assistant("No.")]],
  ["a developer message", [{ role: "developer", content: "Be brief." }], [{ role: "system", content: "Be brief." }]],
  [
    "a reply as OpenAI's client returns it",
    [
      {
        role: "assistant",
        content: "Hi",
        refusal: null,
        annotations: [],
        audio: null,
        function_call: null,
        tool_calls: null,
      },
    ],
    [assistant("Hi")],
  ],
  [
    "function_call and the role function",
    [
      { role: "assistant", content: null, function_call: call("").function },
      { role: "function", name: "look", content: "Cold" },
    ],
    [calling(null, call("call_0")), result("call_0", "Cold")],
  ],
  [
    "Anthropic's blocks",
    [
      user([
        { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
        { type: "document", title: "a.pdf", source: { type: "base64", media_type: "application/pdf", data: PDF } },
      ]),
      assistant([
        { type: "thinking", thinking: "Hm.", signature: "s" },
        text("Looking."),
        { type: "tool_use", id: "t1", name: "look", input: OSLO },
        { type: "tool_use", id: "t2", name: "look", input: OSLO },
      ]),
      user([
        {
          type: "tool_result",
          tool_use_id: "t1",
          content: [text("Map"), { type: "image", source: { type: "url", url: "https://a.test/m" } }],
        },
        { type: "tool_result", tool_use_id: "t2", content: "Down", is_error: true },
        { ...text("Hurry"), cache_control: { type: "ephemeral" } },
      ]),
    ],
    [
      user([image, pdf]),
      calling("Looking.", call("t1"), call("t2")),
      result("t1", [text("Map"), { type: "image_url", image_url: { url: "https://a.test/m" } }]),
      result("t2", "Error: Down"),
      user([text("Hurry")]),
    ],
  ],
  [
    "the items of Responses",
    [
      user([
        { type: "input_text", text: "See" },
        { type: "input_image", image_url: image.image_url.url },
        { type: "input_file", ...pdf.file },
      ]),
      { type: "reasoning", id: "rs_1", summary: [] },
      { type: "message", role: "assistant", content: [{ type: "output_text", text: "Looking.", annotations: [] }] },
      ...["c1", "c2"].map((call_id) => ({ type: "function_call", id: "fc_1", call_id, ...call("").function })),
      { type: "function_call_output", call_id: "c1", output: "Cold" },
      { type: "function_call_output", call_id: "c2", output: [{ type: "input_text", text: "Wet" }] },
    ],
    [
      user([text("See"), image, pdf]),
      calling("Looking.", call("c1"), call("c2")),
      result("c1", "Cold"),
      result("c2", "Wet"),
    ],
  ],
  [
    "the AI SDK's files as bytes, base64 and a URL",
    [
      user([
        { type: "image", image: Buffer.from(PNG, "base64") },
        { type: "file", data: PDF, mediaType: "application/pdf", filename: "a.pdf" },
        { type: "image", image: new URL("https://a.test/m") },
      ]),
    ],
    [user([image, pdf, { type: "image_url", image_url: { url: "https://a.test/m" } }])],
  ],
  [
    "a denied call, a null result and a source",
    [
      ui(
        {
          type: "dynamic-tool",
          toolName: "look",
          toolCallId: "c1",
          state: "output-denied",
          input: OSLO,
          approval: { reason: "No." },
        },
        { type: "tool-look", toolCallId: "c2", state: "output-available", input: OSLO, output: null },
        { type: "source-url", url: "https://a.test" },
      ),
    ],
    [calling(null, call("c1"), call("c2")), result("c1", "Error: The call was denied. No."), result("c2", "null")],
  ],
  [
    "a message of AI SDK 4",
    [
      {
        ...ui(
          {
            type: "tool-invocation",
            toolInvocation: { state: "result", toolCallId: "c1", toolName: "look", args: OSLO, result: "Cold" },
          },
          text("Cold."),
        ),
        content: "Cold.",
      },
    ],
    [calling(null, call("c1")), result("c1", "Cold"), assistant("Cold.")],
  ],
])("%s can be given as history", (_kind, given, history) => {
  expect(parseTranscript(given, "It")).toEqual(history);
  expect(parseTranscript(history, "It")).toEqual(history);
});

test.each([
  [
    ui({ type: "tool-look", toolCallId: "c1", state: "approval-requested", input: {} }),
    /"look" in state "approval-requested"/,
  ],
  [ui({ type: "data-weather", data: {} }), /only a "data-weather" part/],
  [assistant([text("Here"), image]), /image or file in an assistant message/],
  [assistant([{ type: "server_tool_use", id: "s", name: "web_search" }]), /"server_tool_use"/],
  [user([{ type: "input_audio", input_audio: {} }]), /"input_audio"/],
  [user([{ type: "input_file", file_id: "file-1" }]), /"input_file" with no data/],
  [user([{ type: "image", image: "./cat.png" }]), /no http\(s\) URL, data URL or base64/],
  [user([null]), /a part cannot be read/],
  [{ type: "web_search_call", id: "ws_1" }, /"web_search_call"/],
  [{ role: "assistant", content: null, audio: { id: "a" } }, /"audio"/],
  [{ role: "assistant", content: "", text: "Hi" }, /"text" and no content/],
  [{ role: "assistant", content: "Looking.", toolCalls: [call("c1")] }, /"toolCalls"/],
  [{ role: "assistant", tool_calls: [{ id: "c1", type: "custom", custom: {} }] }, /type "custom"/],
  [{ role: "user", content: "See", images: [PNG] }, /"images"/],
  [{ role: "model", parts: [{ text: "Hi" }] }, /the role "model"/],
  [{ role: "user", parts: [{ text: "Hi" }] }, /no type and the fields text/],
  [{ role: "function", name: "look", content: "Cold" }, /right after its function_call/],
  [assistant([{ type: "tool_use", id: "t1", name: "look", input: {} }]), /no result follows/],
  ["Hi", /the message cannot be read/],
])("%j is refused by name, at its own index", (item, fault) => {
  const twoMessages = ui(text("a"), { type: "step-start" }, text("b"));
  const parse = () => parseTranscript([twoMessages, item], "It");
  expect(parse).toThrow(fault);
  expect(parse).toThrow(
    expect.objectContaining({ code: "INVALID_HISTORY", message: expect.stringContaining("messages[1]") }),
  );
});
