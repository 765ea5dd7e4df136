// A template's values, with the meaning and the printed form that they have in Python.
import { Environment } from "@huggingface/jinja";

/** A value of the library's interpreter. */
export interface Value {
  type: string;
  value: unknown;
  __bool__(): { value: boolean };
}

export type Keywords = Map<string, Value>;

// The library exports none of its value classes, so they are taken from values that it makes.
const classOf = (sample: unknown): (new (value: unknown) => Value) => new Environment().set("x", sample).constructor;
const [Text, Integer, Float, Flag, List, Dict, None] = ["", 1, 0.5, true, [], {}, null].map(classOf) as Classes;
type Classes = Record<0 | 1 | 2 | 3 | 4 | 5 | 6, ReturnType<typeof classOf>> & ReturnType<typeof classOf>[];

export const text = (value: string): Value => new Text(value);
export const integer = (value: number): Value => new Integer(value);
export const float = (value: number): Value => new Float(value);
export const flag = (value: boolean): Value => new Flag(value);
export const list = (items: Value[]): Value => new List(items);
export const dict = (entries: Map<string, Value>): Value => new Dict(entries);
export const NONE: Value = new None(null);
export const UNDEFINED: Value = new (classOf(undefined))(undefined);

/** A list that prints as a tuple. The library's loops unpack only lists. */
export const pair = (...items: Value[]): Value => Object.assign(list(items), { isTuple: true });

export const isTrue = (value: Value): boolean => value.__bool__().value;
export const isText = (value: Value): value is Value & { value: string } => typeof value.value === "string";
export const isFloat = (value: Value): boolean => value.type === "FloatValue";
export const isList = (value: Value): value is Value & { value: Value[] } => Array.isArray(value.value);
export const isDict = (value: Value): value is Value & { value: Map<string, Value> } => value.value instanceof Map;
export const isNone = (value: Value): boolean => value.type === "NullValue";
export const isMissing = (value: Value): boolean => value.type === "UndefinedValue";
export const isTuple = (value: Value): boolean => value.type === "TupleValue" || "isTuple" in value;

export function numberOf(value: Value): number {
  if (typeof value.value === "number" || typeof value.value === "boolean") return Number(value.value);
  throw new Error(`${repr(value).slice(0, 50)} is not a number`);
}

export function itemsOf(value: Value): Value[] {
  if (isList(value)) return value.value;
  if (isText(value)) return [...value.value].map(text);
  if (isDict(value)) return [...value.value.keys()].map(text);
  if (isMissing(value)) return [];
  throw new Error(`${repr(value)} is not a list`);
}

/** `path` may have dots, as in `map(attribute="address.city")`. */
export function attributeOf(value: Value, path: Value): Value {
  const step = (from: Value, key: string): Value =>
    (isDict(from) ? from.value.get(key) : isList(from) ? from.value[Number(key)] : undefined) ?? UNDEFINED;
  return isNone(path) ? value : str(path).split(".").reduce(step, value);
}

export function equals(a: Value, b: Value): boolean {
  if (isList(a) && isList(b)) {
    return a.value.length === b.value.length && a.value.every((item, at) => equals(item, b.value[at] as Value));
  }
  if (isDict(a) && isDict(b)) {
    return (
      a.value.size === b.value.size && [...a.value].every(([key, item]) => equals(item, b.value.get(key) ?? UNDEFINED))
    );
  }
  const plain = ({ value }: Value): unknown => (typeof value === "boolean" ? Number(value) : value);
  return plain(a) === plain(b) && isNone(a) === isNone(b);
}

export function compare(a: Value, b: Value): number {
  if (isText(a) && isText(b)) return Number(a.value > b.value) - Number(a.value < b.value);
  if (!isList(a) || !isList(b)) return numberOf(a) - numberOf(b);
  const at = a.value.findIndex((item, index) => index < b.value.length && !equals(item, b.value[index] as Value));
  return at < 0 ? a.value.length - b.value.length : compare(a.value[at] as Value, b.value[at] as Value);
}

export function contains(container: Value, item: Value): boolean {
  return isText(container) ? container.value.includes(str(item)) : itemsOf(container).some((one) => equals(one, item));
}

function printFloat(value: number): string {
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf").toLowerCase();
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}

function quoted(value: string): string {
  const quote = value.includes("'") && !value.includes('"') ? '"' : "'";
  const escaped = value
    .replaceAll("\\", "\\\\")
    .replaceAll("\n", "\\n")
    .replaceAll("\r", "\\r")
    .replaceAll("\t", "\\t");
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote;
}

export function repr(value: Value): string {
  if (isText(value)) return quoted(value.value);
  if (isDict(value)) return `{${[...value.value].map(([key, item]) => `${quoted(key)}: ${repr(item)}`).join(", ")}}`;
  if (!isList(value)) return str(value);
  const items = value.value.map(repr).join(", ");
  return isTuple(value) ? `(${items}${value.value.length === 1 ? "," : ""})` : `[${items}]`;
}

export function str(value: Value): string {
  if (isList(value) || isDict(value)) return repr(value);
  if (isMissing(value)) return "";
  if (isFloat(value)) return printFloat(value.value as number);
  if (typeof value.value === "function") throw new Error("A function cannot be printed. Call it, as in {{ name() }}");
  if (typeof value.value === "boolean") return value.value ? "True" : "False";
  return isNone(value) ? "None" : String(value.value);
}

/** Python's way to take arguments: by position or by name, with defaults. A name with no default is required. */
export function bind<Name extends string>(
  defaults: Record<Name, Value | undefined>,
  args: Value[],
  keywords: Keywords,
): Record<Name, Value> {
  const names = Object.keys(defaults) as Name[];
  const unknown = [...keywords.keys()].find((name) => !names.includes(name as Name));
  if (unknown || args.length > names.length)
    throw new Error(`It takes only these arguments: ${names.join(", ") || "none"}`);
  const bound = names.map((name, at) => {
    const value = args[at] ?? keywords.get(name) ?? defaults[name];
    if (!value) throw new Error(`It needs the argument ${name}`);
    return [name, value];
  });
  return Object.fromEntries(bound);
}

/** A filter, a test or a method. */
export type Operation = (value: Value, args: Value[], keywords: Keywords) => Value;

export function taking<Name extends string>(
  defaults: Record<Name, Value | undefined>,
  work: (value: Value, args: Record<Name, Value>) => Value,
): Operation {
  return (value, args, keywords) => work(value, bind(defaults, args, keywords));
}
