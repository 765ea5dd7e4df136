import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { temporaryFolder } from "../support/database.js";
import { jsonFixture, releases } from "./fixtures.js";
import { breakingChanges } from "./surface/compare.js";
import { readDeclarations } from "./surface/declarations.js";
import { READERS } from "./surface/index.js";

/** For each part: text in today's report, what replaces it, and the break that must then be found. */
const DAMAGE: Record<string, [string, string, RegExp][]> = {
  exports: [
    ['"everloop/tools: hello"', '"everloop/tools: hi"', /everloop\/tools: hello is gone/],
    ['"getHistory"', '"history"', /Session.getHistory is gone/],
    ['"guardrail?"', '"guardrail"', /AssistantOptions.guardrail is now required/],
  ],
  routes: [
    ['"GET /sessions"', '"GET /chats"', /GET \/sessions is gone/],
    ['"query wait?"', '"query wait"', /query wait is now required/],
    ['"response"', '"reply"', /response is gone/],
  ],
  commands: [
    ['"everloop memory add"', '"everloop memory put"', /everloop memory add is gone/],
    ['"--no-wait?"', '"--detach?"', /everloop send.*--no-wait is gone/],
    ['"1?"', '"1"', /everloop approve.*1 is now required/],
    ["steer", "join", /--mode can no longer be "steer"/],
  ],
  variables: [["EVERLOOP_TOKEN", "EVERLOOP_KEY", /EVERLOOP_TOKEN is gone/]],
};

test.for(Object.entries(READERS))(
  "no released %s are gone or narrower, and a loss would be noticed",
  async ([part, read]) => {
    const today = await read(temporaryFolder());

    for (const release of releases) {
      expect(breakingChanges(jsonFixture(release, `api-${part}.json`), today), `Breaks since ${release}`).toEqual([]);
    }
    for (const [text, replacement, expected] of DAMAGE[part] ?? []) {
      const damaged = JSON.parse(JSON.stringify(today).replaceAll(text, replacement));
      expect(breakingChanges(jsonFixture("0.1.0", `api-${part}.json`), damaged).join("\n")).toMatch(expected);
    }
  },
);

describe("the comparison of declarations", () => {
  const takes = (type: string) => `(options: ${type}) => void`;
  const gives = (type: string) => `() => Promise<${type}>`;
  const hook = (type: string) => takes(`{ hook: ${type} }`);
  const BREAKS = {
    optionGone: [takes("{ a?: 1; b?: 1 }"), takes("{ a?: 1 }")],
    optionRequired: [takes("{ a?: 1 }"), takes("{ a: 1 }")],
    requiredOptionAdded: [takes("{ a?: 1 }"), takes("{ a?: 1; b: 1 }")],
    optionNarrowed: [takes("string | number"), takes("string")],
    textNarrowedToChoices: [takes("string"), takes("'a' | 'b'")],
    anythingNarrowed: [takes("unknown"), takes("object")],
    elementNarrowed: [takes("(string | Date)[]"), takes("Date[]")],
    argumentAdded: ["(a: 1) => void", "(a: 1, b: 1) => void"],
    overloadGone: ["{ (a: string): 1; (a: number): 1 }", "(a: string) => 1"],
    resultFieldGone: [gives("{ a: { b: 1; c: 1 } }"), gives("{ a: { b: 1 } }")],
    resultFieldOptional: [gives("{ a: 1 }"), gives("{ a?: 1 }")],
    resultNullable: [gives("string"), gives("string | null")],
    resultOfTwoForms: [gives("{ a: 1 }"), gives("{ a: 1 } | { b: 1 }")],
    nowAsync: ["() => string", gives("string")],
    eventGone: [gives("{ type: 'a' } | { type: 'b' }"), gives("{ type: 'a' } | { type: 'c' }")],
    callbackGetsLess: [hook("(ctx: { a: 1; b: 1 }) => void"), hook("(ctx: { a: 1 }) => void")],
    callbackMustReturn: [hook("() => string | undefined"), hook("() => string")],
  };
  const ADDITIONS = {
    optionAdded: [takes("{ a: 1 }"), takes("{ a?: 1; b?: 1 }")],
    optionWidened: [takes("{ model: string }"), takes("{ model: string | { id: 1 } }")],
    optionalArgumentAdded: ["(a: 1) => void", "(a: 1, b?: 1) => void"],
    overloadAdded: ["(a: string) => 1", "{ (a: number): 2; (a: string): 1 }"],
    methodAdded: [gives("{ a(): 1 }"), gives("{ a(): 1; b(): 1 }")],
    codeAdded: [gives("'a' | 'b'"), gives("'a' | 'b' | 'c'")],
    eventAdded: [gives("{ type: 'a' } | { type: 'b' }"), gives("{ type: 'a' } | { type: 'b' } | { type: 'c' }")],
    callbackGetsMore: [hook("(ctx: { a: 1 }) => void"), hook("(ctx: { a: 1; b: 1 }, more: 1) => void")],
  };

  function packageWith(side: number) {
    const root = temporaryFolder();
    const cases = Object.entries({ ...BREAKS, ...ADDITIONS });
    const exports = { ".": { types: "./dist/index.d.ts", default: "./dist/index.js" } };
    mkdirSync(join(root, "dist"));
    writeFileSync(join(root, "package.json"), JSON.stringify({ name: "sample", type: "module", exports }));
    writeFileSync(join(root, "dist/index.js"), cases.map(([name]) => `export const ${name} = 0;`).join("\n"));
    writeFileSync(
      join(root, "dist/index.d.ts"),
      cases.map(([name, types]) => `export const ${name}: ${types[side]};`).join("\n"),
    );
    return readDeclarations(root);
  }

  test("finds every kind of break, and lets additions pass", async () => {
    const breaks = breakingChanges(await packageWith(0), await packageWith(1));

    const broken = new Set(breaks.map((text) => /^sample: (\w+)/.exec(text)?.[1]));
    expect([...broken].sort()).toEqual(Object.keys(BREAKS).sort());
  });
});
