import { calls, says, startScriptedModel } from "everloop/testing";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { APIS, afterCalls, calling, errorOf, generateAt, HELLO, result, storedCall } from "./support.js";

const clientOf = ({ baseURL }) => new OpenAI({ baseURL, apiKey: "unused", maxRetries: 0 });

describe.each(APIS)("on %s", (api) => {
  test("a function can tell from the request where a turn stands", async () => {
    await using model = await startScriptedModel(
      ({ userText, step, toolResults }) => (step === 0 ? calls(["f", { n: 1 }], ["g"]) : `${userText}: ${toolResults}`),
      { api },
    );
    const first = await generateAt(model);
    expect(first.calls).toEqual([
      ["f", { n: 1 }],
      ["g", {}],
    ]);
    expect((await generateAt(model, { messages: afterCalls(first) })).text).toBe("Hello: ok,ok");
    expect(model.requests.map((request) => request.api)).toEqual([api, api]);
  });

  test("background and overlong requests use no entry of the script", async () => {
    await using model = await startScriptedModel(["first"], { api, summary: "In short.", contextTokens: 100 });
    expect((await generateAt(model, { purpose: "memory" })).text).toBe('{"operations":[]}');
    expect((await generateAt(model, { purpose: "summary" })).text).toBe("In short.");
    expect((await errorOf(generateAt(model, { messages: [{ role: "user", content: "x".repeat(400) }] }))).kind).toBe(
      "overflow",
    );
    expect((await generateAt(model)).text).toBe("first");
    expect([model.requests, model.backgroundRequests, model.rejected].map(({ length }) => length)).toEqual([1, 2, 1]);
  });
});

test("the openai package's own stream helpers and plain calls read its replies", async () => {
  await using model = await startScriptedModel(() => calls("f", { n: 1 }, { text: "On it.", reasoning: "hm" }));
  const { chat, responses } = clientOf(model);
  const call = { name: "f", arguments: '{"n":1}' };
  const chatRequest = { model: "m", messages: HELLO };
  for (const { choices } of [
    await chat.completions.stream(chatRequest).finalChatCompletion(),
    await chat.completions.create(chatRequest),
  ]) {
    expect(choices[0].message).toMatchObject({ content: "On it.", tool_calls: [{ function: call }] });
  }
  const request = { model: "m", input: "Hello" };
  for (const { output } of [await responses.stream(request).finalResponse(), await responses.create(request)]) {
    expect(output).toMatchObject([{ type: "reasoning" }, { content: [{ text: "On it." }] }, call]);
  }
});

test.each([
  ["answers no call", { messages: [...HELLO, result("a")] }],
  ["No tool message answers", { messages: [...HELLO, calling(storedCall("a")), ...HELLO] }],
  ["No tool message answers", { messages: [...HELLO, calling(storedCall("a"))] }],
  ["used twice", { messages: [calling(storedCall("a"), storedCall("a")), result("a"), result("a")] }],
  ["not a JSON object", { messages: [calling(storedCall("a", "f", "{")), result("a")] }],
  [
    "hold images",
    { messages: [calling(storedCall("a")), result("a", [{ type: "image_url", image_url: { url: "data:," } }])] },
  ],
  ["neither content", { messages: [{ role: "assistant", content: null }] }],
  ["surrogate", { messages: [{ role: "user", content: "\ud83d" }] }],
  ["tool name", { tools: [{ type: "function", function: { name: "x".repeat(65) } }] }],
  [
    "strict schema",
    {
      response_format: { json_schema: { name: "o", strict: true, schema: { type: "object", properties: { n: {} } } } },
    },
  ],
  ["No tool message answers", { input: [{ type: "function_call", call_id: "a", name: "f", arguments: "{}" }] }],
  ["encrypted_content", { input: [...HELLO, { type: "reasoning", id: "rs_1" }] }],
  ["item that followed", { input: [{ type: "reasoning", encrypted_content: "x" }, ...HELLO] }],
])("an invalid request gets 400: %s", async (reason, fields) => {
  await using model = await startScriptedModel(["ok"]);
  const path = fields.input ? "/responses" : "/chat/completions";
  const error = await errorOf(clientOf(model).post(path, { body: { model: "m", messages: HELLO, ...fields } }));
  expect([error.status, model.requests, model.rejected[0].reason]).toEqual([400, [], expect.stringContaining(reason)]);
});

test("a script that runs out or throws fails the request for good, and says so", async () => {
  await using model = await startScriptedModel([() => Promise.reject(new Error("a typo"))]);
  expect(await errorOf(generateAt(model))).toMatchObject({ kind: "fatal", message: expect.stringContaining("a typo") });
  expect(await errorOf(generateAt(model))).toMatchObject({
    kind: "fatal",
    message: expect.stringContaining("request 2"),
  });
});

test("requests can be awaited without being kept", async () => {
  await using model = await startScriptedModel(() => says("ok"), { keepRequests: false });
  const second = model.waitForRequest(2);
  await generateAt(model);
  await generateAt(model, { model: "second" });
  expect([(await second).model, model.requests]).toEqual(["second", []]);
});
