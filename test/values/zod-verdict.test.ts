// Seeded schemas and values. EVERLOOP_TEST_SEED and EVERLOOP_TEST_RUNS search further.
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { parseExact } from "../../dist/conversation/exact-json.js";
import checkInTime from "../../dist/conversation/schema/check-thread.js";
import { fitValue } from "../../dist/conversation/schema/fit-value.js";
import { jsonSchemasOf } from "../../dist/conversation/schema/json-schema.js";
import { parseValue } from "../../dist/conversation/schema/parse-value.js";

const runs = {
  seed: Number(process.env.EVERLOOP_TEST_SEED ?? 1),
  numRuns: Number(process.env.EVERLOOP_TEST_RUNS ?? 400),
};

/** A schema, its source for the report of a failure, and values that are likely to fit it. */
interface Case {
  source: string;
  schema: z.ZodType;
  values: fc.Arbitrary<unknown>;
  /** JSON Schema can say all that it asks. */
  isPlain: boolean;
}

const anything = fc.constantFrom<unknown>(null, 0, 7, 1.5, "", "a", "AB12", "😀😀", true, [], {}, [null], { a: null });
const nearly = (values: fc.Arbitrary<unknown>) => fc.oneof({ weight: 9, arbitrary: values }, anything);

function leaves(isPlain: boolean, table: [() => z.ZodType, ...unknown[]][]): Case[] {
  return table.map(([make, ...values]) => ({
    source: String(make).replace(/^\(\) => /, ""),
    schema: make(),
    values: fc.constantFrom(...values),
    isPlain,
  }));
}

const Tree: z.ZodType = z.lazy(() => z.object({ name: z.string().optional(), children: z.array(Tree) }));
const LEAVES = [
  ...leaves(true, [
    [() => z.string(), "a", "4102938475610293847"],
    [() => z.string().min(2).max(3), "a", "abc", "😀", "😀😀", "abcd"],
    [() => z.string().regex(/^[a-z]{2}\d{2}$/i), "ab12", "AB12", "A12"],
    [() => z.string().regex(/^a.b$/s).regex(/^b/m), "a\nb", "a b"],
    [() => z.string().regex(/^.{2}$/), "😀", "😀😀", "ab"],
    [() => z.string().regex(/^\p{L}+$/u), "é", "1"],
    [() => z.string().regex(new RegExp(["^[\\w-.]", "\\_$"].join(""))), "-_", "!_"],
    [() => z.string().regex(/a/gy), "ab", "ba"],
    [() => z.string().startsWith("a-").includes("."), "a-.", "a-", "b."],
    [() => z.email(), "a@b.co", "a'b@c.co", "a@b", "a@b-.co"],
    [() => z.url(), "https://例え.jp/ü", "mailto:a@b.co", " https://a.b/c d", "no"],
    [() => z.uuid(), "00000000-0000-0000-0000-000000000000", "0"],
    [() => z.iso.datetime({ local: true }), "2031-05-04T10:00", "2031-02-30T10:00:00Z"],
    [() => z.iso.duration(), "P1DT1.5S", "P"],
    [() => z.templateLiteral(["id-", z.int()]), "id-1", "id-"],
    [() => z.int().min(1), 0, 1, 1.5, 2 ** 53],
    [() => z.number().lt(10), 9.9, 10, -1e20],
    [() => z.boolean(), true],
    [() => z.null(), null],
    [() => z.enum(["a", "b"]), "a", "c"],
    [() => z.literal([1, "a", null]), 1, "a", null],
    [() => z.string().min(1).meta({ id: "a/Name" }), "a", ""],
    [() => Tree, { children: [{ name: "a", children: [] }] }, { children: [{}] }],
  ]),
  ...leaves(false, [
    [() => z.unknown(), 1, null],
    [() => z.number().multipleOf(0.1), 0.1 + 0.2, 0.35],
    [() => z.string().trim().max(1), " a ", "ab"],
    [() => z.string().toLowerCase().regex(/^a$/), "A", "b"],
    [() => z.coerce.number().min(2), "3", 1],
    [() => z.coerce.date(), "2031-05-04", "May 4, 2031", 0, "never"],
    [() => z.number().catch(0), 1, "x"],
    [() => z.preprocess((value) => String(value), z.string()), 1, "a"],
    [() => z.string().transform((text) => text.length), "abc"],
    [() => z.int().refine((n) => n % 2 === 0), 1, 2],
    [() => z.custom((value) => value === 7), 7],
    [() => z.ipv6(), "::1", "::ffff:1.2.3.4", "1"],
    [
      () =>
        z
          .strictObject({ a: z.int() })
          .describe("d")
          .and(z.strictObject({ c: z.int() })),
      { a: 1, c: 1 },
      { a: 1 },
    ],
    [() => z.base64(), "", "YQ==", "YQ"],
  ]),
];

function built(source: string, parts: Case[], schema: z.ZodType, values: fc.Arbitrary<unknown>, isPlain = true): Case {
  return { source, schema, values, isPlain: isPlain && parts.every((part) => part.isPlain) };
}

const BUILDERS: ((a: Case, b: Case) => Case)[] = [
  (a) => built(`z.array(${a.source})`, [a], z.array(a.schema), fc.array(nearly(a.values), { maxLength: 2 })),
  (a) => built(`${a.source}.nullable()`, [a], a.schema.nullable(), fc.option(a.values)),
  (a) => built(`${a.source}.describe("d")`, [a], a.schema.describe("d"), a.values),
  (a) => built(`z.record(${a.source})`, [a], z.record(z.string(), a.schema), fc.record({ k: nearly(a.values) })),
  (a, b) =>
    built(`z.tuple(${a.source}, ${b.source})`, [a, b], z.tuple([a.schema, b.schema]), fc.tuple(a.values, b.values)),
  (a, b) => built(`${a.source}.or(${b.source})`, [a, b], a.schema.or(b.schema), fc.oneof(a.values, b.values)),
  ...[z.object, z.strictObject, z.looseObject].map(
    (object) => (a: Case, b: Case) =>
      built(
        `z.${object.name}({ a: ${a.source}, b: ${b.source}.optional() })`,
        [a, b],
        object({ a: a.schema, b: b.schema.optional() }),
        fc.record({ a: nearly(a.values), b: nearly(b.values), c: anything }, { requiredKeys: [] }),
      ),
  ),
  (a, b) =>
    built(
      `tagged(${a.source}, ${b.source}.optional())`,
      [a, b],
      z.discriminatedUnion("tag", [
        z.object({ v: a.schema, tag: z.literal("a") }),
        z.object({ v: b.schema.optional(), tag: z.literal("b") }),
      ]),
      fc.record({ v: nearly(fc.oneof(a.values, b.values)), tag: fc.constantFrom("a", "b") }),
    ),
  (a, b) =>
    built(
      `z.object({ a: ${a.source} }).and(z.object({ b: ${b.source}.optional() }))`,
      [a, b],
      z.object({ a: a.schema }).and(z.object({ b: b.schema.optional() })),
      fc.record({ a: a.values, b: nearly(b.values) }, { requiredKeys: ["a"] }),
    ),
];

function cases(depth: number): fc.Arbitrary<Case> {
  const leaf = fc.constantFrom(...LEAVES);
  if (depth === 0) return leaf;
  const part = cases(depth - 1);
  const whole = fc.tuple(fc.constantFrom(...BUILDERS), part, part).map(([build, a, b]) => build(a, b));
  return fc.oneof(leaf, { weight: 3, arbitrary: whole });
}

const samples = cases(3).chain((one) =>
  fc.array(nearly(one.values), { minLength: 4, maxLength: 4 }).map((values) => ({
    ...one,
    values: values.map((value) => JSON.stringify(value)),
    [fc.toStringMethod]: () => `${one.source} with ${JSON.stringify(values)}`,
  })),
);

const withoutNulls = (json: string) =>
  JSON.parse(json, (key, value) => (value === null && /^[bv]$|name/.test(key) ? undefined : value));

test("what zod accepts is accepted, by the schema itself and by a worker that has only its JSON", async () => {
  const seen = { accepted: 0, refused: 0, mended: 0 };
  const property = fc.asyncProperty(samples, async ({ schema, values, isPlain }) => {
    const { shown, checked } = jsonSchemasOf(schema);
    for (const json of values) {
      const verdict = schema.safeParse(JSON.parse(json));
      const written = parseExact(json);
      const ours = await parseValue(schema, written);
      const fitted = fitValue(written, shown).value;
      const workers = checkInTime({ schema: structuredClone(checked), value: fitted, timeoutMs: 60_000 });
      expect(workers).not.toHaveProperty("unusable");

      if (verdict.success || "value" in ours) expect([json, "value" in ours, workers]).toEqual([json, true, {}]);
      if (isPlain) expect([json, "fault" in workers]).toEqual([json, "fault" in ours]);
      // Nothing but a null for an optional field is ever read otherwise than zod reads it.
      if (!json.includes("null"))
        expect(ours).toEqual(verdict.success ? { value: verdict.data } : { fault: expect.any(String) });
      if (isPlain && schema.safeParse(withoutNulls(json)).success)
        expect([json, "value" in ours]).toEqual([json, true]);
      seen[verdict.success ? "accepted" : "value" in ours ? "mended" : "refused"]++;
    }
  });
  await fc.assert(property, { ...runs, endOnFailure: true });
  expect(Math.min(seen.accepted, seen.refused)).toBeGreaterThan(runs.numRuns);
  expect(seen.mended).toBeGreaterThan(0);
});

test("JSON keeps every digit of every integer, and is otherwise read as JSON.parse reads it", () => {
  const property = fc.property(fc.bigInt({ min: -(10n ** 25n), max: 10n ** 25n }), fc.json(), (integer, other) => {
    const [exact, text, rest] = parseExact(`[${integer},"\\\\\\" ${integer}",${JSON.stringify(other)}]`) as [
      number,
      string,
      string,
    ];
    expect([BigInt(exact), text, rest]).toEqual([integer, `\\" ${integer}`, other]);
  });
  fc.assert(property, runs);
});
