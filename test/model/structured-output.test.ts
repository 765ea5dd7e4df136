import { calls, says } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { APIS, generateFrom, tool } from "./support.js";

const LOOSE = { type: "object", properties: { weather: { type: "string" } } };
const jsonSchema = (schema) => z.toJSONSchema(schema, { io: "input" });
const formatOf = (body) => body.response_format?.json_schema ?? body.text?.format;

const Node = z.object({
  name: z.string().optional(),
  get children() {
    return z.array(Node);
  },
});

describe.each(APIS)("on %s", (api) => {
  const provider = { api };

  test("optional fields are strict and nullable on the wire, and absent in the answer", async () => {
    const schema = z.object({
      n: z.number().optional(),
      kept: z.string().nullable(),
      items: z.array(z.object({ note: z.string().optional() })),
    });
    const { body, text, streamed } = await generateFrom('{"n":null,"kept":null,"items":[{"note":null}]}', {
      provider,
      outputSchema: jsonSchema(schema),
    });
    expect(formatOf(body)).toMatchObject({ strict: true, schema: { required: ["n", "kept", "items"] } });
    expect(schema.parse(JSON.parse(text))).toEqual({ kept: null, items: [{}] });
    expect(streamed.text).toBe(text);
  });

  test("a tool's schema is not strict, and null for an optional argument means absent", async () => {
    const tools = [tool("f", jsonSchema(z.object({ n: z.number().optional() })))];
    const generation = await generateFrom(calls("f", { n: null }), { provider, tools });
    expect(JSON.stringify(generation.body.tools)).not.toMatch(/"strict":true|\$schema/);
    expect(generation.calls).toEqual([["f", {}]]);
  });

  test.each([
    ["the loose schema", LOOSE, '{"weather":"sunny"}', { weather: "sunny" }, true],
    ["a list", jsonSchema(z.array(z.number())), '{"value":[1]}', [1], true],
    ["a list that the model did not wrap", jsonSchema(z.array(z.number())), "[1]", [1], true],
    ["a record", jsonSchema(z.record(z.string(), z.number())), '{"a":1}', { a: 1 }, false],
    ["any object", { type: "object" }, '{"a":null}', { a: null }, false],
    [
      "a tree",
      jsonSchema(Node),
      '{"name":"a","children":[{"name":null,"children":[]}]}',
      { name: "a", children: [{ children: [] }] },
      true,
    ],
    [
      "a union",
      jsonSchema(z.union([z.object({ a: z.null() }), z.object({ b: z.string().optional() })])),
      '{"value":{"b":null}}',
      {},
      true,
    ],
    ["JSON in a code block", LOOSE, 'Here:\n```json\n{"weather":"wet"}\n```', { weather: "wet" }, true],
  ])("%s comes back as the JSON that was asked for", async (_, outputSchema, reply, value, strict) => {
    const { body, text, streamed } = await generateFrom(reply, { provider, outputSchema });
    expect([JSON.parse(text), formatOf(body).strict, streamed.text]).toEqual([value, strict, text]);
  });

  test("beside tools, the schema is a final-answer tool, whose call becomes the reply", async () => {
    const generation = await generateFrom(calls("final_answer", { weather: "sunny" }, { text: "Done." }), {
      provider,
      tools: [tool("f")],
      outputSchema: LOOSE,
    });
    expect(formatOf(generation.body)).toBeUndefined();
    expect(generation.request.tools.map(({ name }) => name)).toEqual(["f", "final_answer"]);
    const text = '{"weather":"sunny"}';
    expect(generation).toMatchObject({ finish: "stop", calls: [], text, streamed: { text } });
  });

  test("an answer given beside other calls waits for their results", async () => {
    const reply = calls(["final_answer", {}], ["final_answer_", { weather: "guess" }]);
    expect(await generateFrom(reply, { provider, tools: [tool("final_answer")], outputSchema: LOOSE })).toMatchObject({
      text: null,
      calls: [["final_answer", {}]],
    });
  });

  test("OpenAI gets tools and the response format together", async () => {
    const { body } = await generateFrom("{}", {
      provider: { api, preset: "openai" },
      tools: [tool("f")],
      outputSchema: LOOSE,
    });
    expect([body.tools.length, formatOf(body).strict]).toEqual([1, true]);
  });

  test("output that needs no change streams as it comes", async () => {
    let heard: () => void;
    const firstChunk = new Promise((resolve) => {
      heard = resolve;
    });
    const outputSchema = jsonSchema(z.object({ a: z.number() }));
    const { text } = await generateFrom(says(['{"a"', firstChunk, ": 1}"]), { provider, outputSchema, onDelta: heard });
    expect(text).toBe('{"a": 1}');
  });
});
