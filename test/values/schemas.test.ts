import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import { defineTool } from "everloop";
import * as v from "valibot";
import { expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { parseExact } from "../../dist/conversation/exact-json.js";
import { checkValue } from "../../dist/conversation/schema/check.js";
import { fitValue } from "../../dist/conversation/schema/fit-value.js";
import { jsonSchemasOf } from "../../dist/conversation/schema/json-schema.js";
import { parseValue } from "../../dist/conversation/schema/parse-value.js";
import { strictSchema } from "../../dist/models/strict-schema.js";

const ID = "4102938475610293847";
const DAY = "2031-05-04T10:00:00+02:00";
const { signal } = new AbortController();
const toolOf = (input) => defineTool({ name: "act", description: "Acts.", input, run: () => {} });

/** What `run` would get, or what the model would be told. */
async function argumentsOf(input, json: string) {
  const tool = toolOf(input);
  const parsed = await parseValue(tool.input, parseExact(json), tool.jsonSchema);
  return "value" in parsed ? parsed.value : parsed.fault;
}

const Chain = z
  .object({
    at: z.date().optional(),
    get next() {
      return Chain.optional();
    },
  })
  .meta({ id: "Chain" });
const jobs = z.union([z.object({ url: z.string() }), z.object({ text: z.string(), copies: z.number() })]);
const kinds = z.union([..."abcdefgh"].map((kind) => z.object({ kind: z.literal(kind), [kind]: z.number() })));

test.each([
  ["a long id as a string", z.string(), ID, ID],
  ["a long id as a bigint", z.bigint(), ID, BigInt(ID)],
  ["a long id as a quoted bigint", z.int64(), `"-${ID}"`, -BigInt(ID)],
  ["a long id with a point", z.coerce.string(), `${ID}.0`, ID],
  ["a long id in an open field", z.unknown(), `[${ID}]`, [ID]],
  ["a long id in a union", z.union([z.number(), z.string()]), ID, ID],
  ["a large round number", z.number(), "602200000000000000000000", 6.022e23],
  ["a number past the largest", z.unknown(), "1e400", "1e400"],
  ["a date", z.date(), `"${DAY}"`, new Date(DAY)],
  ["a day", z.date().min(new Date(0)), '"2031-05-04"', new Date("2031-05-04")],
  ["a date beside a stricter string", z.union([z.email(), z.date()]), `"${DAY}"`, new Date(DAY)],
  ["a date where a string will do", z.union([z.string(), z.date()]), `"${DAY}"`, DAY],
  [
    "dates and nulls in a recursion",
    Chain,
    `{"at":null,"next":{"at":"${DAY}","next":null}}`,
    { next: { at: new Date(DAY) } },
  ],
  ["null for an optional date", z.object({ at: z.coerce.date().optional() }), '{"at":null}', {}],
  [
    "null for a default",
    z.tuple([z.record(z.string(), z.object({ n: z.int().default(3) }))]),
    '[{"k":{"n":null}}]',
    [{ k: { n: 3 } }],
  ],
  ["null in a partial record", z.partialRecord(z.enum(["a", "b"]), z.int()), '{"a":1,"b":null}', { a: 1 }],
  [
    "a date as text for its own preprocess",
    z.preprocess((text: string) => new Date(text.trim()), z.date()),
    `"${DAY}"`,
    new Date(DAY),
  ],
  [
    "a date under a preprocess that leaves it",
    z.preprocess((list) => [list].flat(), z.array(z.date())),
    `["${DAY}"]`,
    [new Date(DAY)],
  ],
  ["null where it is allowed", z.object({ n: z.int().nullish() }), '{"n":null}', { n: null }],
])("%s reaches the tool", async (_, field, json, value) => {
  expect(await argumentsOf(z.object({ field }), `{"field":${json}}`)).toStrictEqual({ field: value });
});

test.each([
  ["a long id as a number", z.array(z.number()), `[${ID}]`, `field.0: ${ID} is past 2^53`],
  ["a long id that would be coerced", z.coerce.number().nullable(), `"${ID}"`, `field: ${ID} is past 2^53`],
  ["an id that was rounded on its way", z.number(), "4102938475610294000", "field: 4102938475610294000 is past 2^53"],
  ["a day that does not exist", z.date(), '"2031-02-30"', "field: Expected an ISO 8601"],
  ["a time with no zone", z.date(), '"2031-05-04T10:00:00"', "field: Expected an ISO 8601"],
  ["a miss in a union", jobs, '{"text":"Hi","copies":"two"}', "field.copies: Invalid input: expected number"],
  ["a miss in a nested union", z.array(jobs).or(z.null()), '[{"text":"Hi","copies":"two"}]', "field.0.copies: Invalid"],
  ["a miss in the last of many", kinds, '{"kind":"h"}', "field.h: Invalid input: expected number"],
])("%s is refused by name", async (_, field, json, fault) => {
  expect((await argumentsOf(z.object({ field }), `{"field":${json}}`)).slice(0, fault.length)).toBe(fault);
});

test("a tool that brings its JSON Schema, as one of an MCP server does, never gets a rounded id", async () => {
  const jsonSchema = { type: "object", properties: { id: { type: "integer" }, key: { type: ["integer", "string"] } } };
  const read = (json: string) => parseValue(z.looseObject({}), parseExact(json), jsonSchema);
  expect(await read(`{"id":${ID}}`)).toEqual({ fault: expect.stringContaining(`id: ${ID} is past 2^53`) });
  expect(await read(`{"id":null,"key":${ID}}`)).toEqual({ value: { key: ID } });
});

test("a union at the root is shown as one object, and still parsed as a union", async () => {
  const label = z.string().meta({ ui: { id: "label" } });
  const input = z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("add"), label, at: z.date().optional() }),
    z.object({ kind: z.literal("rename"), from: label, label }),
  ]);
  expect(toolOf(input).jsonSchema).toMatchObject({ type: "object", required: ["kind", "label"] });
  expect(await argumentsOf(input, `{"kind":"add","label":"a","at":"${DAY}","from":null}`)).toEqual({
    kind: "add",
    label: "a",
    at: new Date(DAY),
  });
  expect(await argumentsOf(input, '{"kind":"rename","label":"a"}')).toMatch(/^from: /);
  expect(() => toolOf(z.string())).toThrow(/not an object/);
});

test("a model is shown an object for a schema with an id, and no pattern that lacks its flags", () => {
  expect(toolOf(Chain).jsonSchema).toMatchObject({ type: "object", properties: { at: { format: "date-time" } } });
  const code = z
    .string()
    .regex(/^[a-z]+$/i)
    .optional()
    .describe("A code.");
  expect(toolOf(z.object({ code, n: z.string().regex(/^\d$/) }).meta({ id: "Order" })).jsonSchema).toEqual({
    type: "object",
    properties: {
      code: { type: "string", description: "A code.\nMust match /^[a-z]+$/i" },
      n: { type: "string", pattern: "^\\d$" },
    },
    required: ["n"],
  });
});

const LIBRARIES = {
  valibot: toStandardJsonSchema(
    v.object({
      code: v.pipe(
        v.string(),
        v.regex(/^[a-z]+$/i),
        v.check((code) => code !== "no", "not that one"),
      ),
      at: v.date(),
      note: v.optional(v.string()),
      job: v.union([v.object({ url: v.string() }), v.object({ copies: v.number() })]),
    }),
  ),
  arktype: type({
    code: type(/^[a-zA-Z]+$/).narrow((code, ctx) => code !== "no" || ctx.mustBe("not that one")),
    at: "Date",
    "note?": "string",
    job: type({ url: "string" }).or({ copies: "number" }),
  }),
  "zod/mini": mini.object({
    code: mini.string().check(
      mini.regex(/^[a-z]+$/i),
      mini.refine((code) => code !== "no", "not that one"),
    ),
    at: mini.date(),
    note: mini.optional(mini.string()),
    job: mini.union([mini.object({ url: mini.string() }), mini.object({ copies: mini.number() })]),
  }),
};

test.each(Object.entries(LIBRARIES))("a schema of %s works as one of zod does", async (_, schema) => {
  const good = { code: "KL", at: DAY, job: { copies: 2 } };
  const read = (changes) => argumentsOf(schema, JSON.stringify({ ...good, ...changes }));
  expect(await read({ note: null })).toEqual({ ...good, at: new Date(DAY) });
  expect(await read({ code: "no" })).toMatch(/code.*not that one/);
  expect(await read({ job: { copies: "two" } })).toContain("job.copies");
  const { checked } = jsonSchemasOf(schema);
  expect(await checkValue(checked, good, "ann", signal)).toEqual({});
  expect(await checkValue(checked, { ...good, code: "1" }, "ann", signal)).toEqual({
    fault: expect.stringContaining("#/code"),
  });
});

test("another library's schema types run, and one that gives no JSON Schema is refused with the remedy", () => {
  defineTool({
    name: "act",
    description: "Acts.",
    input: LIBRARIES.arktype,
    run: ({ at }) => expectTypeOf(at).toEqualTypeOf<Date>(),
  });
  expect(() => toolOf(v.object({}))).toThrow(/toStandardJsonSchema/);
});

function doubling(keyword: string) {
  const $defs = { d0: { type: "string" } };
  for (let level = 1; level <= 40; level++) {
    const ref = { $ref: `#/$defs/d${level - 1}` };
    $defs[`d${level}`] = { [keyword]: [ref, ref] };
  }
  return { type: "object", properties: { title: { $ref: "#/$defs/d40" } }, $defs };
}

test("our own walks end on a schema that doubles at each level, or refers to itself", () => {
  const value = { title: null };
  for (const schema of [doubling("allOf"), doubling("anyOf"), { $ref: "#" }])
    expect(fitValue(value, schema).value).toBe(value);
  expect(fitValue(1, { "x-native": "bigint" }).value).toBe(1);
  expect(strictSchema(doubling("anyOf"))?.addsNulls).toBe(true);
});

test("one user's endless checks hold up nobody else's", async () => {
  const stop = new AbortController();
  const ended: string[] = [];
  const check = async (userId, schema, value) => {
    const result = await checkValue(schema, value, userId, stop.signal);
    ended.push(userId);
    return result;
  };
  const [first, ...others] = Array.from({ length: 30 }, () => check("mallory", doubling("allOf"), { title: "a" }));
  const rest = Promise.allSettled(others);
  const code = { pattern: "^[\\w-.]\\_$" };
  expect([await check("ann", code, "-_"), await check("ann", code, "!")]).toEqual([
    {},
    { fault: expect.stringContaining("\\_$") },
  ]);
  expect(ended).toEqual(["ann", "ann"]);
  stop.abort();
  await Promise.allSettled([first, rest]);
});
