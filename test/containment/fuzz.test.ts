// Everloop's own parsers, on random text and on text made to be slow. The streams' assemblers have theirs in test/model.
import { calculate } from "everloop/tools";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact } from "../../conversation/exact-json.js";
import { redactCredentials, redactorFor } from "../../conversation/secrets.js";
import { compileTemplate } from "../../conversation/template.js";
import { weighText } from "../../conversation/tokens.js";
import { parseTranscript } from "../../conversation/transcript.js";
import { dateTermsIn } from "../../memory/date-terms.js";
import { periodsIn } from "../../memory/relative-dates.js";
import { termsOf } from "../../memory/terms.js";
import { userSqlOn } from "../../prisma/sql.js";
import { parsePlan } from "../../tools/command/parse-plan.js";
import { splitIntoPassages } from "../../tools/knowledge/passages.js";
import { startApp, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { call } from "../tools/call.js";

const SEEDED = { seed: Number(process.env.EVERLOOP_TEST_SEED ?? 1), numRuns: 1000, interruptAfterTimeLimit: 600 };

const textOf = (pieces: string[]) =>
  fc
    .array(
      fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...pieces) }, fc.string({ unit: "binary", maxLength: 2 })),
      {
        size: "medium",
        maxLength: 30,
      },
    )
    .map((chosen) => chosen.join(""));

/** Resolves to the statement and the values that PostgreSQL would be sent. */
const bind = (sql: string, values: number[] = []) =>
  userSqlOn({ $executeRawUnsafe: async (...bound) => bound }, "postgresql").execute(sql, values);

/** Each parser's refusal, and the pieces from which its input is made. */
const PARSERS = {
  calculator: {
    parse: (expression) => call(calculate, { expression: expression.slice(0, 1000) }),
    refusal: /^ToolError/,
    pieces: [..."0179.+-*/%^!(),√²½ e", "1e999", "pi", "sin(", "log(", "round(", "**"],
  },
  plan: {
    parse: parsePlan,
    refusal: /^ToolError/,
    pieces: [..."[]{},:# \n", "```", "x```\n", "json", '"title"', '"a"', "1. ", "- ", "**"],
  },
  sql: {
    parse: (sql) => bind(sql, [1, 2, 3]),
    refusal: /has no value for placeholder|A tool cannot use/,
    pieces: [..."'\"?;\n ", "--", "/* ", "*/", "$$", "$1", "$0", "SET ", "ROLLBACK "],
  },
  template: {
    parse: (source) => compileTemplate(source.slice(0, 20_000), "The prompt")({ a: [1], b: "x" }),
    refusal: /^EverloopError/,
    pieces: [..."ab|()[].'\" -", "{{", "}}", "{%", "%}", "{#", "#}", " if ", " for ", " in ", " raw ", "{% endif %}"],
  },
  passages: { parse: (text) => splitIntoPassages(text, true), pieces: [..."#a. \n\r\t=", "```", "\n# ", "。"] },
  dates: {
    parse: (text) => [dateTermsIn(text), periodsIn(text, {})],
    pieces: [..."19-/, 年月", "2024", "May ", "last ", "99999999999", " days ago", " years ago", "in ", "th"],
  },
  json: {
    parse: parseExact,
    refusal: /^SyntaxError/,
    pieces: [...'[]"\\,-.e0', "9007199254740993", "1e999"],
  },
  attachment: {
    parse: (image) => parseTranscript([{ role: "user", content: [{ type: "image", image }] }], "The history"),
    refusal: /^EverloopError/,
    pieces: [..."A+/= \n;,%", "data:", "image/png", ";base64,", "https://"],
  },
  terms: { parse: termsOf, pieces: [..."a'’- 猫я\u0301ال", "ing", "\ud83d"] },
  tokens: { parse: weighText, pieces: [..."a1 \n猫!", "<|endoftext|>", "\ud83d"] },
  secrets: {
    parse: (text) => redactCredentials(redactorFor({ url: text, key: text.slice(0, 9) })(text)),
    pieces: [..."a:@?&= ", "://", "?key", "Bearer ", "\ud83d"],
  },
};

async function expectAnswerOrRefusal({ parse, refusal = /^$/ }, text: string) {
  try {
    await parse(text);
  } catch (error) {
    expect(String(error).slice(0, 200)).toMatch(refusal);
  }
}

test.for(Object.entries(PARSERS))("the %s parser answers or refuses any text", async ([, parser]) => {
  await fc.assert(
    fc.asyncProperty(textOf(parser.pieces), (text) => expectAnswerOrRefusal(parser, text)),
    SEEDED,
  );
});

// A search that starts over at every place would take many minutes on these, and so outlast the test.
test.for([
  ["plan", "x```\n"],
  ["plan", " "],
  ["sql", "/* "],
  ["sql", "' "],
  ["passages", " "],
  ["attachment", " "],
  ["secrets", "://"],
  ["secrets", "?a"],
])("the %s parser gets through two million characters of %j", ([name, piece]) =>
  expectAnswerOrRefusal(PARSERS[name], `${piece.repeat(2e6 / piece.length)}!`),
);

test("only placeholders outside quotes and comments are bound, in order", async () => {
  const inner = textOf([..."?$1- "]).map((text) => text.replaceAll(/['"*\n]/g, ""));
  const quoted = fc.tuple(fc.constantFrom("'_'", '"_"', "/*_*/", "--_\n"), inner);
  const piece = fc.oneof(
    fc.constant("?"),
    quoted.map(([frame, text]) => frame.split("_").join(text)),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(piece), async (pieces) => {
      const values: number[] = [];
      const expected = pieces.map((text) => (text === "?" ? `$${values.push(values.length)}` : text));
      expect(await bind(pieces.join(" "), values)).toEqual([expected.join(" "), ...values]);
    }),
    SEEDED,
  );
});

test("JSON whose numbers are exact is read as JSON.parse reads it", () => {
  const text = textOf([...'"\\ ', "9007199254740993", "1e999"]);
  fc.assert(
    fc.property(fc.array(fc.oneof(text, fc.maxSafeInteger(), fc.dictionary(text, text))), (value) => {
      expect(parseExact(JSON.stringify(value))).toEqual(JSON.parse(JSON.stringify(value)));
    }),
    SEEDED,
  );
});

test("a damaged export is imported or refused with a reason", async () => {
  // PostgreSQL, where there is one, takes fewer values.
  const app = await startApp({ dialect: dialects.at(-1) });
  const session = await app.session();
  await session.processMessage("Hi");
  const lines: string[] = [];
  for await (const line of session.export()) lines.push(line);
  const odd = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(-1, 2 ** 31, 2 ** 53, "\0", "9999-99-99", undefined),
  );
  const nulIn = (type: string, name: string) => {
    const index = lines.findIndex((line) => JSON.parse(line).type === type);
    return [[index, Object.keys(JSON.parse(lines[index])).indexOf(name), "\0"]];
  };
  const examples = [nulIn("session", "summary"), nulIn("turn", "response"), nulIn("step", "name")];
  const damage = fc.tuple(fc.nat(lines.length - 1), fc.nat(30), odd);

  await fc.assert(
    fc.asyncProperty(damage, async ([index, field, value]) => {
      const record = JSON.parse(lines[index]);
      const names = Object.keys(record);
      const damaged = lines.with(index, JSON.stringify({ ...record, [names[field % names.length]]: value }));
      const code = await app.client.importSession(damaged, { id: uniqueId() }).then(
        () => "imported",
        (error) => error.code ?? error,
      );
      expect(["imported", "INVALID_HISTORY"]).toContain(code);
    }),
    { ...SEEDED, examples, interruptAfterTimeLimit: 1500 },
  );
});
