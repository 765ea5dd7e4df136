import { calculate } from "everloop/tools";
import fc from "fast-check";
import { expect, test } from "vitest";
import { call, toolError } from "./call.js";

test.each([
  ["0.1 + 0.2", "0.3"],
  ["2 + 3 * 4 - 6 / 2", "11"],
  ["-2^2", "-4"],
  ["2 ** 3 ** 2", "512"],
  ["2^-2", "0.25"],
  ["1 / 3 * 3", "1"],
  ["2^128", "340282366920938463463374607431768211456"],
  ["25!", "15511210043330985984000000"],
  ["-7 % 3", "2"],
  ["round(1200 * 1.05^10, 2)", "1954.67"],
  ["round(1.005, 2)", "1.01"],
  ["round(1250, -2)", "1300"],
  ["sqrt(2)", "1.41421356237309504880168872421"],
  ["sqrt(2)^2 - 2", "0"],
  ["1 / 3 * 3 - 1", "0"],
  ["floor(1 / 3 * 3)", "1"],
  ["sin(pi) + cos(radians(60))", "0.5"],
  ["log(8, 2) + log10(1e3) + ln(e)", "7"],
  ["median(4, 1, 3, 2) + mean(1, 2)", "4"],
  ["Math.SQRT(16) × ３ − 2³ ÷ 4", "10"],
  ["1½ + √9", "4.5"],
])("%s is %s", async (expression, result) => {
  expect(await call(calculate, { expression })).toBe(result);
});

test.each([
  ["1 / 0", /division by zero/],
  ["1 / (1 / 0)", /division by zero/],
  ["tan(pi / 2)", /no finite value/],
  ["sqrt(-1)", /no real value/],
  ["9^9^9", /above 1e1000/],
  ["2^300 % 7", /at most 50 digits/],
  ["1e99!", /above 1e1000/],
  ["sin(1e900)", /too large/],
  ["1,234.5 + 1", /no comma/],
  ["10% + 5", /15% is 0.15/],
  ["15% of 80", /15% is 0.15/],
  ["log(100)", /ln\(x\), log10\(x\)/],
  ["(1 + 2", /Expected "\)", but found the end/],
  ["", /Expected a number/],
  ["constructor(1)", /"constructor" is unknown. Use: pi, e, abs/],
  ["process.exit(1)", /"process" is unknown/],
])("%j is refused with a reason, never guessed at", async (expression, reason) => {
  await expect(call(calculate, { expression })).rejects.toMatchObject(toolError(reason));
});

test("whole-number arithmetic agrees with BigInt", async () => {
  const whole = fc.bigInt(-(10n ** 20n), 10n ** 20n);
  await fc.assert(
    fc.asyncProperty(whole, whole, whole, async (a, b, c) => {
      expect(await call(calculate, { expression: `${a} - ${b} * ${c} + 1` })).toBe(`${a - b * c + 1n}`);
    }),
  );
});

test("every function comes to an end on extreme values", async () => {
  const names = /Functions: (.*?)\./.exec(calculate.description)?.[1]?.split(", ") ?? [];
  const extremes = ["0", "-1", "1e999", "-1e999", "1e-999", "1e15", "1 - 1e-45"];
  const argumentLists = [...extremes, ...extremes.flatMap((x) => extremes.map((y) => `${x}, ${y}`))];

  expect(names).toContain("atan");
  for (const expression of names.flatMap((name) => argumentLists.map((list) => `${name}(${list})`))) {
    const outcome = await call(calculate, { expression }).catch((error) => error.name);
    expect(outcome, expression).toMatch(/^(ToolError|-?\d[\d.e+-]*)$/);
  }
});

test("any string of symbols gives a number or a tool error", async () => {
  const symbol = fc.constantFrom(..."0 1 7.5 1e999 . + - * / % ^ ! ( ) , pi sin( exp( round( log( √ ²".split(" "));
  await fc.assert(
    fc.asyncProperty(fc.array(symbol, { maxLength: 8 }), async (symbols) => {
      const outcome = await call(calculate, { expression: symbols.join(" ") }).catch((error) => error.name);
      expect(outcome).toMatch(/^(ToolError|-?\d[\d.e+-]*)$/);
    }),
    { numRuns: 2000 },
  );
});
