// Jinja2's tests, as in `x is divisibleby(3)` and `select("odd")`.
import {
  compare,
  contains,
  equals,
  isDict,
  isFloat,
  isList,
  isMissing,
  isNone,
  isText,
  numberOf,
  str,
  UNDEFINED,
  type Value,
} from "./values.js";

type Test = (value: Value, other: Value) => boolean;

const isNumber: Test = ({ value }) => typeof value === "number";
const isCollection: Test = (value) => isList(value) || isDict(value) || isText(value);

const TESTS: [names: string[], test: Test][] = [
  [["defined"], (value) => !isMissing(value)],
  [["undefined"], isMissing],
  [["none"], isNone],
  [["boolean"], ({ value }) => typeof value === "boolean"],
  [["true"], ({ value }) => value === true],
  [["false"], ({ value }) => value === false],
  [["callable"], ({ value }) => typeof value === "function"],
  [["string"], isText],
  [["mapping"], isDict],
  [["iterable", "sequence"], isCollection],
  [["number"], isNumber],
  [["float"], isFloat],
  [["integer"], (value, other) => isNumber(value, other) && !isFloat(value)],
  [["odd"], (value) => Math.abs(numberOf(value)) % 2 === 1],
  [["even"], (value) => numberOf(value) % 2 === 0],
  [["divisibleby"], (value, other) => numberOf(value) % numberOf(other) === 0],
  [["lower"], (value) => str(value) === str(value).toLowerCase() && /\p{Ll}/u.test(str(value))],
  [["upper"], (value) => str(value) === str(value).toUpperCase() && /\p{Lu}/u.test(str(value))],
  [["in"], (value, other) => contains(other, value)],
  [["sameas"], (value, other) => value.value === other.value],
  [["==", "eq", "equalto"], equals],
  [["!=", "ne"], (value, other) => !equals(value, other)],
  [[">", "gt", "greaterthan"], (value, other) => compare(value, other) > 0],
  [[">=", "ge"], (value, other) => compare(value, other) >= 0],
  [["<", "lt", "lessthan"], (value, other) => compare(value, other) < 0],
  [["<=", "le"], (value, other) => compare(value, other) <= 0],
];

export function passes(name: string, value: Value, other: Value = UNDEFINED): boolean {
  const test = TESTS.find(([names]) => names.includes(name))?.[1];
  if (!test) throw new Error(`There is no test named "${name}"`);
  return test(value, other);
}
