import { cutsOff, fails, refuses, says, stalls, startScriptedModel, truncates } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { APIS, assemble, DONE, delta, errorOf, finish, generateAt, generateFrom, serveRaw } from "./support.js";

const RESPONSES = { provider: { api: "responses" } };
const messageItem = (text, more) => ({
  type: "message",
  role: "assistant",
  content: [{ type: "output_text", text }],
  ...more,
});

describe("Chat Completions", () => {
  test("filter and usage chunks are read, also after the finish reason", async () => {
    const generation = await assemble([
      { id: "", choices: [], prompt_filter_results: [] },
      delta({ content: "Hi" }),
      finish("length"),
      { choices: [{ index: 0, finish_reason: null, content_filter_results: {} }] },
      { choices: null },
      { choices: [], usage: { total_tokens: 9 } },
    ]);
    expect(generation).toMatchObject({ text: "Hi", finish: "length", usage: { totalTokens: 9, estimated: true } });
  });

  test.each([
    [{ error: { code: 502, message: "gone" }, ...finish("error") }, "PROVIDER_UNAVAILABLE"],
    [{ error: { code: "429", message: "slow down" } }, "RATE_LIMITED"],
    [{ error: { code: "insufficient_quota", message: "empty" } }, "PROVIDER_QUOTA"],
    [{ error: "out of memory" }, "PROVIDER_UNAVAILABLE"],
    [{ object: "error", code: 400, message: "bad" }, "PROVIDER_BAD_REQUEST"],
    [finish("error"), "PROVIDER_UNAVAILABLE"],
    ["event: error\ndata: upstream closed\n\n", "PROVIDER_UNAVAILABLE"],
    ['data: {"choices":[{"del\n\n', "PROVIDER_UNAVAILABLE"],
  ])("%j inside a 200 stream fails with %s", async (event, code) => {
    expect(await errorOf(assemble([delta({ content: "x" }), event, finish("stop")]))).toMatchObject({ code });
  });

  test("[DONE] with no finish reason passes only where the provider is declared to send none", async () => {
    const half = delta({ content: "half" });
    const lenient = { provider: { quirks: { finishReasonRequired: false } } };
    expect((await errorOf(assemble([half, DONE]))).message).toContain("finishReasonRequired");
    expect(await assemble([half, DONE], lenient)).toMatchObject({ text: "half", finish: "stop" });
    expect(await errorOf(assemble([delta({ content: "half" }, "null")]))).toMatchObject({ kind: "transient" });
    expect(await errorOf(assemble([half], lenient))).toMatchObject({ kind: "transient" });
  });

  test("comments in a stream are skipped", async () => {
    expect((await assemble([": ping\n\n", delta({ content: "a" }), ":\n\n", finish("stop")])).text).toBe("a");
  });

  test.each([
    ["firstChunkMs", "", ": ping\n\n"],
    ["idleMs", `data: ${JSON.stringify(delta({ content: "a" }))}\n\n`, ": ping\n\n"],
    ["totalMs", "", `data: ${JSON.stringify(delta({ content: "a" }))}\n\n`],
  ])("a stream that never ends is stopped by %s", async (setting, start, repeated) => {
    await using server = await serveRaw((response) => {
      response.write(start);
      const timer = setInterval(() => response.write(repeated), 5);
      response.on("close", () => clearInterval(timer));
    });
    const error = await errorOf(generateAt(server, { provider: { timeouts: { [setting]: 100 } } }));
    expect(error).toMatchObject({ kind: "transient", message: expect.stringContaining(setting) });
  });

  test("content may be typed parts, and thinking stays out of the answer", async () => {
    const { text, streamed } = await assemble([
      delta({ content: [{ type: "thinking", thinking: [{ type: "text", text: "hm" }] }] }),
      delta({ content: [{ type: "text", text: "ok" }] }),
      finish("stop"),
    ]);
    expect([text, streamed]).toEqual(["ok", { text: "ok", reasoning: "hm" }]);
  });

  test("a <think> block is reasoning only at the start of a reply", async () => {
    expect((await generateFrom(says(["<th", "ink>a < b</thi", "nk>\n\nYes"]))).streamed).toEqual({
      text: "Yes",
      reasoning: "a < b",
    });
    expect((await generateFrom("Write <think>x</think>")).text).toBe("Write <think>x</think>");
    expect((await generateFrom("<th")).text).toBe("<th");
  });

  test("a content filter with no text is a refusal", async () => {
    expect(await assemble([finish("content_filter")])).toMatchObject({ finish: "refusal", text: "" });
  });

  test("a reply that is whole survives a connection that then breaks or hangs", async () => {
    const whole = `data: ${JSON.stringify(delta({ content: "ok" }, "stop"))}\n\n`;
    await using breaks = await serveRaw((response) => response.write(whole, () => response.socket.end()));
    await using hangs = await serveRaw((response) => response.write(whole + DONE));
    expect([(await generateAt(breaks)).text, (await generateAt(hangs)).text]).toEqual(["ok", "ok"]);
  });

  test("a server that does not stream is understood", async () => {
    const body = { choices: [{ message: { content: "ok" }, finish_reason: "stop" }] };
    expect((await generateFrom(fails(200, "", { body }))).text).toBe("ok");
  });
});

describe("Responses", () => {
  test("output that comes only with the last event, or with no stream, is read", async () => {
    const response = {
      object: "response",
      status: "completed",
      output: [messageItem("ok"), { type: "function_call", call_id: "a", name: "f", arguments: "{}" }],
    };
    const expected = { text: "ok", calls: [["f", {}]], streamed: { text: "ok" } };
    expect(await assemble([{ type: "response.completed", response }], RESPONSES)).toMatchObject(expected);
    expect(await generateFrom(fails(200, "", { body: response }), RESPONSES)).toMatchObject(expected);
  });

  test("an item whose id changes from event to event is one item", async () => {
    const generation = await assemble(
      [
        { type: "response.output_item.added", output_index: 0, item: { type: "message", id: "1" } },
        { type: "response.output_text.delta", output_index: 0, item_id: "2", delta: "o" },
        { type: "response.output_item.done", output_index: 0, item: messageItem("ok", { id: "3" }) },
        { type: "response.completed", response: { output: [messageItem("ok", { id: "4" })] } },
      ],
      RESPONSES,
    );
    expect(generation.text).toBe("ok");
  });

  test.each([
    [{ type: "error", code: "rate_limit_exceeded", message: "slow down" }, "RATE_LIMITED"],
    [
      { type: "response.failed", response: { error: { code: "server_error", message: "oops" } } },
      "PROVIDER_UNAVAILABLE",
    ],
    [{ type: "response.failed", response: { error: { code: "context_length_exceeded" } } }, "CONTEXT_OVERFLOW"],
    [{ type: "response.failed", response: {} }, "PROVIDER_UNAVAILABLE"],
  ])("the event %j fails the call with %s", async (event, code) => {
    expect(await errorOf(assemble([event], RESPONSES))).toMatchObject({ code });
  });
});

describe.each(APIS)("on %s", (api) => {
  const provider = { api };

  test.each([false, true])("a stream that is cut off can be retried (reset: %s)", async (reset) => {
    expect(await errorOf(generateFrom(cutsOff("half", { reset }), { provider }))).toMatchObject({
      kind: "transient",
      code: "PROVIDER_UNAVAILABLE",
    });
  });

  test("a refusal has its own finish, and keeps its words", async () => {
    expect(await generateFrom(refuses("No."), { provider, outputSchema: { type: "object" } })).toMatchObject({
      finish: "refusal",
      text: "No.",
      streamed: { text: "No." },
    });
  });

  test("output is cleaned, and a character split between chunks is kept", async () => {
    const { text, streamed } = await generateFrom(says(["a\0b\ud83d", "\ude00c\ud83d"]), { provider });
    expect([text, streamed.text]).toEqual(["a\uFFFDb😀c\uFFFD", "a\uFFFDb😀c\uFFFD"]);
  });

  test("a reply at the output limit keeps its text", async () => {
    const generation = await generateFrom(truncates("Once upon"), { provider });
    expect([generation.finish, generation.text, generation.cutCall]).toEqual(["length", "Once upon", undefined]);
  });

  test("a reply that uses up the limit and is called complete counts as cut off only on Responses", async () => {
    const reply = says("Once upon", { usage: { promptTokens: 5, completionTokens: 9 } });
    const finishAt = async (max_tokens) => (await generateFrom(reply, { provider, params: { max_tokens } })).finish;
    expect([await finishAt(9), await finishAt(10)]).toEqual([api === "responses" ? "length" : "stop", "stop"]);
  });

  test("usage has cached and reasoning tokens, and is estimated and marked when none is sent", async () => {
    const usage = { promptTokens: 50, completionTokens: 20, cachedTokens: 30, reasoningTokens: 15 };
    expect((await generateFrom(says("Hi", { usage }), { provider })).usage).toEqual({ ...usage, totalTokens: 70 });
    const estimate = (await generateFrom(says("word ".repeat(100), { usage: false }), { provider })).usage;
    expect(estimate.estimated).toBe(true);
    expect(estimate.promptTokens).toBeGreaterThan(0);
    expect(Math.abs(estimate.completionTokens - 100)).toBeLessThan(30);
  });

  test("far fewer prompt tokens than were sent raise a warning", async () => {
    const request = { provider, messages: [{ role: "user", content: "word ".repeat(20_000) }] };
    const usage = { promptTokens: 4096, completionTokens: 1 };
    expect((await generateFrom(says("ok", { usage }), request)).warnings).toEqual([
      expect.stringContaining("contextTokens"),
    ]);
    expect((await generateFrom("ok", request)).warnings).toEqual([]);
  });

  test("aborting throws the signal's reason and hangs up", async () => {
    await using server = await startScriptedModel([stalls("So far")], { api });
    const controller = new AbortController();
    const reason = new Error("cancelled");
    const pending = generateAt(server, { signal: controller.signal, onDelta: () => controller.abort(reason) });
    expect(await errorOf(pending)).toBe(reason);
    await server.requests[0].closed;
  });

  test("a server that sends no headers meets the first-chunk deadline", async () => {
    const reply = says("late", { after: new Promise(() => {}) });
    const error = await errorOf(generateFrom(reply, { provider: { api, timeouts: { firstChunkMs: 50 } } }));
    expect(error).toMatchObject({ kind: "transient", message: expect.stringContaining("firstChunkMs") });
  });

  test("deadlines beyond the five minutes of fetch are accepted", async () => {
    expect((await generateFrom("ok", { provider: { api, timeouts: { firstChunkMs: 900_000 } } })).text).toBe("ok");
  });
});
