import { Decimal } from "decimal.js";
import { ToolError } from "../../assistant/index.js";

export const Exact = Decimal.clone({ precision: 60, modulo: Decimal.ROUND_FLOOR });

// Checked after each operation, which keeps the next one quick. With it as decimal.js's maxE, atan(1e999) never ends.
const LARGEST_EXPONENT = 1000;

export function inRange(value: Decimal, operation: string): Decimal {
  if (value.isNaN()) throw new ToolError(`${operation} has no real value here.`);
  if (value.isFinite() && value.e <= LARGEST_EXPONENT) return value.e < -LARGEST_EXPONENT ? new Exact(0) : value;
  throw new ToolError(
    `${operation} has no finite value here: a division by zero, or a number above 1e${LARGEST_EXPONENT}.`,
  );
}

/** The ten digits beyond these are rounding noise. */
export const TRUSTED_DIGITS = 50;

/** For operations that jump: without it, floor(1 / 3 * 3) would be 0. */
function settled(x: Decimal): Decimal {
  return x.toSignificantDigits(TRUSTED_DIGITS);
}

export function add(x: Decimal, y: Decimal): Decimal {
  const sum = x.plus(y);
  const onlyNoiseIsLeft = !(x.isInteger() && y.isInteger()) && sum.e < x.e - TRUSTED_DIGITS;
  return onlyNoiseIsLeft ? new Exact(0) : sum;
}

export function remainder(x: Decimal, y: Decimal): Decimal {
  if (x.e >= TRUSTED_DIGITS) throw new ToolError(`A remainder needs a number of at most ${TRUSTED_DIGITS} digits.`);
  return settled(x).mod(y);
}

export const CONSTANTS: ReadonlyMap<string, Decimal> = new Map([
  ["pi", Exact.acos(-1)],
  ["e", Exact.exp(1)],
]);

export interface MathFunction {
  arity: [least: number, most: number];
  apply(first: Decimal, ...rest: Decimal[]): Decimal;
}

const unary = (apply: (x: Decimal) => Decimal): MathFunction => ({ arity: [1, 1], apply });
const binary = (apply: (x: Decimal, y: Decimal) => Decimal): MathFunction => ({ arity: [2, 2], apply });
const list = (apply: (...xs: Decimal[]) => Decimal): MathFunction => ({ arity: [1, Infinity], apply });

/** pi is rounded, so sin(pi) comes out as 1e-60 unless that noise is dropped. */
function periodic(x: Decimal, name: "sin" | "cos"): Decimal {
  if (x.abs().gt(1e15)) throw new ToolError(`The angle in ${name} is too large. Use at most 1e15.`);
  return x.abs().lt(1) ? x[name]() : x[name]().toDecimalPlaces(45);
}

export function factorial(n: Decimal): Decimal {
  if (!n.isInteger() || n.lt(0)) throw new ToolError("A factorial needs a whole number, 0 or more.");
  let product = new Exact(1);
  for (let factor = 2; n.gte(factor) && product.e <= LARGEST_EXPONENT; factor++) product = product.times(factor);
  return product;
}

function round(x: Decimal, places: Decimal = new Exact(0)): Decimal {
  if (!places.isInteger() || places.abs().gt(LARGEST_EXPONENT))
    throw new ToolError("The second argument of round is a whole number of decimal places.");
  return settled(x).toNearest(Exact.pow(10, places.neg()), Decimal.ROUND_HALF_UP);
}

function median(...xs: Decimal[]): Decimal {
  const middle = xs.sort((a, b) => a.cmp(b)).slice((xs.length - 1) >> 1, (xs.length >> 1) + 1);
  return Exact.sum(...middle).div(middle.length);
}

export const FUNCTIONS: ReadonlyMap<string, MathFunction> = new Map<string, MathFunction>([
  ...(["abs", "sqrt", "cbrt", "exp", "ln", "asin", "acos", "atan"] as const).map((name): [string, MathFunction] => [
    name,
    unary((x) => x[name]()),
  ]),
  ["floor", unary((x) => settled(x).floor())],
  ["ceil", unary((x) => settled(x).ceil())],
  ["sin", unary((x) => periodic(x, "sin"))],
  ["cos", unary((x) => periodic(x, "cos"))],
  ["tan", unary((x) => periodic(x, "sin").div(periodic(x, "cos")))],
  ["radians", unary((x) => x.times(Exact.acos(-1)).div(180))],
  ["degrees", unary((x) => x.times(180).div(Exact.acos(-1)))],
  // No one-argument log: half of the world reads it as ln, and the other half as log10.
  ["log", binary((x, base) => x.log(base))],
  ["log10", unary((x) => x.log(10))],
  ["log2", unary((x) => x.log(2))],
  ["pow", binary((x, y) => x.pow(y))],
  ["mod", binary(remainder)],
  ["factorial", unary(factorial)],
  ["round", { arity: [1, 2], apply: round }],
  ["min", list((...xs) => Exact.min(...xs))],
  ["max", list((...xs) => Exact.max(...xs))],
  ["sum", list((...xs) => Exact.sum(...xs))],
  ["mean", list((...xs) => Exact.sum(...xs).div(xs.length))],
  ["median", list(median)],
]);
