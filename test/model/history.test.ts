import { calls, says, startScriptedModel, streams } from "everloop/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  APIS,
  afterCalls,
  calling,
  delta,
  finish,
  fragment,
  generateAt,
  generateFrom,
  HELLO,
  result,
  storedCall,
} from "./support.js";

const IMAGE = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
const CALL = [fragment({ index: 0, id: "a" }, "f", "{}"), finish("tool_calls")];

/** The body of the request that follows `reply`. */
async function nextBody(reply, first = {}, second = first) {
  await using server = await startScriptedModel([reply, "ok"]);
  await generateAt(server, { ...second, messages: afterCalls(await generateAt(server, first)) });
  return server.requests[1].body;
}

describe("what goes back to the provider", () => {
  const reasoned = streams([delta({ reasoning_content: "h" }), delta({ reasoning_content: "m" }), ...CALL]);

  test("DeepSeek gets its reasoning back, and an empty one with another provider's call", async () => {
    const deepseek = { provider: { preset: "deepseek" } };
    expect((await nextBody(reasoned, deepseek)).messages[1].reasoning_content).toBe("hm");
    expect((await nextBody(reasoned, { model: "other" }, deepseek)).messages[1].reasoning_content).toBe("");
  });

  test.each(["groq", "mistral"])("%s gets no reasoning, neither its own nor another's", async (preset) => {
    for (const first of [{ provider: { preset } }, { provider: { preset: "deepseek" } }]) {
      const { messages } = await nextBody(reasoned, first, { provider: { preset } });
      expect(Object.keys(messages[1])).toEqual(["role", "content", "tool_calls"]);
    }
  });

  test("a thought signature goes back with its call, also when it came alone", async () => {
    const extra_content = { google: { thought_signature: "c2ln" } };
    const gemini = { provider: { preset: "gemini" } };
    const together = [fragment({ id: "a", extra_content }, "f", "{}"), fragment({ id: "b" }, "g", "{}")];
    const alone = [fragment({ id: "a" }, "f", "{}"), delta({ tool_calls: [{ extra_content }] }), together[1]];
    for (const events of [together, alone]) {
      const { messages } = await nextBody(streams([...events, finish("stop")]), gemini);
      expect(messages[1].tool_calls).toEqual([{ ...storedCall("a"), extra_content }, storedCall("b", "g")]);
    }
    const foreign = await nextBody(streams([...together, finish("stop")]), gemini, { ...gemini, model: "other" });
    expect(foreign.messages[1].tool_calls[0].extra_content.google.thought_signature).toBe(
      "skip_thought_signature_validator",
    );
  });

  test("reasoning details go back in order, with the call id that they name", async () => {
    const encrypted = { type: "reasoning.encrypted", data: "c2ln", id: "a", index: 0 };
    const text = { type: "reasoning.text", index: 0 };
    const details = [
      { ...text, text: "h", signature: "" },
      { ...text, text: "m" },
      { ...text, signature: "s" },
      encrypted,
    ];
    const reply = streams([...details.map((detail) => delta({ reasoning_details: [detail] })), ...CALL]);
    const { messages } = await nextBody(reply, { provider: { preset: "openrouter" } });
    expect(messages[1]).toMatchObject({
      reasoning_details: [{ ...text, text: "hm", signature: "s" }, encrypted],
      tool_calls: [{ id: "a" }],
    });
  });

  test("Responses is stateless, and gets encrypted reasoning back ahead of its call", async () => {
    const reply = calls("f", {}, { reasoning: "hm", text: "Looking." });
    const body = await nextBody(reply, { provider: { api: "responses" } });
    expect(body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] });
    expect(body.input.slice(1)).toMatchObject([
      { type: "reasoning", encrypted_content: btoa("hm") },
      { role: "assistant", content: "Looking." },
      { type: "function_call" },
      { type: "function_call_output" },
    ]);
    expect(JSON.stringify(await nextBody(reply, { provider: { api: "responses" } }, {}))).not.toContain(btoa("hm"));
  });

  test("commentary and answer go back as the two messages that they were", async () => {
    const item = (phase, text) => ({ type: "message", phase, content: [{ type: "output_text", text }] });
    const output = [item("commentary", "Let me see."), item("final_answer", "Four.")];
    await using server = await startScriptedModel(
      [streams([{ type: "response.completed", response: { output } }]), "ok"],
      { api: "responses" },
    );
    const { message } = await generateAt(server);
    await generateAt(server, { messages: [...HELLO, message, ...HELLO] });
    expect(message.content).toBe("Let me see.\n\nFour.");
    expect(server.requests[1].body.input.slice(1, 3)).toEqual([
      { role: "assistant", phase: "commentary", content: "Let me see." },
      { role: "assistant", phase: "final_answer", content: "Four." },
    ]);
  });

  test("reasoning is left out when its message has since lost its calls", async () => {
    await using server = await startScriptedModel([calls("f", {}, { reasoning: "hm", text: "Hm." }), "ok"], {
      api: "responses",
    });
    const { tool_calls: _, ...edited } = (await generateAt(server)).message;
    await generateAt(server, { messages: [...HELLO, edited, ...HELLO] });
    expect(server.requests[1].body.input).toEqual([...HELLO, { role: "assistant", content: "Hm." }, ...HELLO]);
  });

  test("Mistral gets ids of nine letters or digits, the same on call and result", async () => {
    const messages = [...HELLO, calling(storedCall("call_1")), result("call_1")];
    const { body } = await generateFrom("ok", { provider: { preset: "mistral" }, messages });
    expect(body.messages[1].tool_calls[0].id).toMatch(/^[A-Za-z0-9]{9}$/);
    expect(body.messages[2].tool_call_id).toBe(body.messages[1].tool_calls[0].id);
    expect((await generateFrom(calls("f"))).message.tool_calls[0].id).toMatch(/^[A-Za-z0-9]{9}$/);
  });

  test("a tool's images follow all results in one user message, or stay in the result on Responses", async () => {
    const messages = [
      ...HELLO,
      calling(storedCall("a"), storedCall("b")),
      result("a", [{ type: "text", text: "chart" }, IMAGE]),
      result("b", [IMAGE]),
    ];
    const { body } = await generateFrom("ok", { messages });
    expect(body.messages.slice(2).map(({ role }) => role)).toEqual(["tool", "tool", "user"]);
    expect(body.messages[2].content).toBe("chart");
    expect(body.messages[4].content.filter((part) => part.type === "image_url")).toEqual([IMAGE, IMAGE]);
    const { input } = (await generateFrom("ok", { messages, provider: { api: "responses" } })).body;
    expect(input.at(-1).output).toEqual([{ type: "input_image", image_url: IMAGE.image_url.url, detail: "auto" }]);
  });
});

describe.each(APIS)("a damaged transcript on %s", (api) => {
  test("a result with no call is left out, and a call with no result gets one", async () => {
    const messages = [{ role: "system", content: "s" }, result("gone"), ...HELLO, calling(storedCall("a")), ...HELLO];
    const { request } = await generateFrom("ok", { provider: { api }, messages });
    expect(request.messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "user"]);
  });

  test("NUL and half characters go out clean, and are not stored in arguments", async () => {
    const messages = [{ role: "user", content: "a\0b\ud83d" }];
    const generation = await generateFrom(calls("f", '{"s":"a\\u0000\\ud83d"}'), { provider: { api }, messages });
    expect(generation.request.userText).toBe("a\uFFFDb\uFFFD");
    expect(generation.calls).toEqual([["f", { s: "a\uFFFD\uFFFD" }]]);
  });
});

describe("any transcript", () => {
  const id = fc.constantFrom("a", "call_1", "functions.f:0", "x".repeat(70), "");
  const text = fc.constantFrom("", " ", "text");
  const content = fc.oneof(text, fc.constant([IMAGE]), fc.constant([{ type: "text", text: "" }]));
  const message = fc.oneof(
    fc.record({ role: fc.constant("system"), content: text }),
    fc.record({ role: fc.constant("user"), content, name: fc.constantFrom(undefined, "Ann", "Zoë B") }),
    fc.record({
      role: fc.constant("assistant"),
      content: fc.option(text),
      tool_calls: fc.array(
        id.map((i) => storedCall(i)),
        { maxLength: 3 },
      ),
    }),
    fc.record({ role: fc.constant("tool"), tool_call_id: id, content }),
  );
  const transcripts = fc.array(message, { maxLength: 10 }).map((messages) => [...messages, ...HELLO]);
  const nextTurn = [{ role: "assistant", content: "Hi" }, { role: "system", content: "Later" }, ...HELLO];

  test.each([
    { preset: "openai", api: "responses" },
    { preset: "openai" },
    { preset: "gemini" },
    { preset: "mistral" },
  ])("goes out valid for %j, and starts the same when messages are added", async (provider) => {
    await using server = await startScriptedModel(() => says("ok"));
    const sent = async (messages) => {
      await generateAt(server, { provider, messages });
      const { body } = server.requests.pop();
      return body.messages ?? body.input;
    };
    const property = fc.asyncProperty(transcripts, async (messages) => {
      const before = await sent(messages);
      const after = await sent([...messages, ...nextTurn]);
      expect(JSON.stringify(after.slice(0, before.length))).toBe(JSON.stringify(before));
      const roles = after.map(({ role }) => role?.[0]).join("");
      if (provider.preset !== "openai") expect(roles).not.toMatch(/.s/);
      if (provider.preset === "mistral") expect(roles).not.toMatch(/uu|aa|tu|^s?a/);
    });
    await fc.assert(property, { seed: 3, numRuns: 60 });
  });
});
