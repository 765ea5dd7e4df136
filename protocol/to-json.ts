// Any value as JSON that says the same. JSON.stringify alone writes {} for a Map or an Error, and null for NaN.
import { messageOf } from "./errors.js";
import type { Json } from "./json.js";
import { LIMITS } from "./limits.js";

/** Gives the JSON that stands for an object, or `undefined` to leave it to the usual rules. */
export type Substitute = (value: object) => Json | undefined;

const MOST_ITEMS = 5_000_000;

/** By tag, since a value may come from another realm, and a workflow cannot use `node:util`. */
function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function is<T>(value: unknown, ...tags: string[]): value is T {
  return tags.includes(tagOf(value));
}

export function bytesIn(value: unknown): Uint8Array | undefined {
  if (is<ArrayBuffer>(value, "ArrayBuffer", "SharedArrayBuffer")) return new Uint8Array(value);
  if (is<DataView>(value, "DataView")) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return is<Uint8Array>(value, "Uint8Array") ? value : undefined;
}

/** Whether JSON.stringify would find any data in it. */
export function hasFields(value: object): boolean {
  const fields = Object.values(Object.getOwnPropertyDescriptors(value));
  return fields.some((field) => field.enumerable && typeof field.value !== "function");
}

function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function fromMap(map: Map<unknown, unknown>): unknown {
  const keys = [...map.keys()];
  const areNames = keys.every((key) => Object(key) !== key) && new Set(keys.map(String)).size === keys.length;
  return areNames ? Object.fromEntries([...map].map(([key, item]) => [String(key), item])) : [...map];
}

function fromError(error: Error): unknown {
  // The objects on an HTTP client's error are its request and its socket, with the keys in them.
  const details = Object.entries(error).filter(([, item]) => Object(item) !== item);
  return { name: error.name, ...Object.fromEntries(details), message: messageOf(error) };
}

/** An instance whose fields are private shows them through its getters, or through its text. */
function fromOpaque(value: object, key: string): unknown {
  if (value.toString !== Object.prototype.toString) return String(value);
  const members = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value)));
  const shown = members.flatMap(([name, { get }]) => (get ? [[name, get.call(value)]] : []));
  if (shown.length > 0 && !(Symbol.asyncIterator in value) && !(Symbol.toStringTag in value))
    return Object.fromEntries(shown);
  throw new TypeError(
    `${key ? `"${key}"` : "It"} is a ${value.constructor.name}, which JSON cannot hold. Give plain data instead.`,
  );
}

function simplified(value: object, key: string): unknown {
  // Before toJSON, since an HTTP client's error has one that gives the request's headers.
  if (is<Error>(value, "Error") || value instanceof Error) return fromError(value);
  if (is<Date>(value, "Date")) return value.toJSON() ?? String(value);
  if ("toJSON" in value && typeof value.toJSON === "function") return value.toJSON(key);
  if (ArrayBuffer.isView(value) && Symbol.iterator in value) return [...(value as Uint8Array)];
  if (Array.isArray(value) || (isPlain(value) && !(Symbol.iterator in value))) return value;
  if (is<Map<unknown, unknown>>(value, "Map")) return fromMap(value);
  if (/^(String|Number|Boolean|BigInt|Symbol)$/.test(tagOf(value))) return value.valueOf();
  const bytes = bytesIn(value);
  if (bytes) return [...bytes];
  if (hasFields(value) && !is<Set<unknown>>(value, "Set")) return value;
  return Symbol.iterator in value ? listOf(value as Iterable<unknown>) : fromOpaque(value, key);
}

function* withReturned(items: Iterable<unknown>): Generator<unknown> {
  const returned: unknown = yield* items;
  if (returned !== undefined) yield returned;
}

function listOf(items: Iterable<unknown>): unknown[] {
  const list: unknown[] = [];
  for (const item of withReturned(items)) {
    if (list.push(item) > MOST_ITEMS) throw new RangeError(`It has over ${MOST_ITEMS} items. Give fewer.`);
  }
  return list;
}

/**
 * As in `JSON.stringify`, `toJSON` is heeded, and fields that are functions or `undefined` are left out.
 * @throws TypeError for a value with no faithful form, such as a cycle or a promise
 */
export function toJson(root: unknown, substitute?: Substitute): Json {
  const parents = new Set<object>();

  function convert(value: unknown, key: string): Json | undefined {
    if (value === undefined || typeof value === "function") return undefined;
    if (typeof value === "object" && value !== null) return substitute?.(value) ?? convertObject(value, key);
    const isText = typeof value === "bigint" || typeof value === "symbol";
    return isText || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : (value as Json);
  }

  function convertObject(value: object, key: string): Json | undefined {
    if (parents.has(value)) throw new TypeError(`"${key}" closes a circular reference, which JSON cannot hold.`);
    parents.add(value);
    const simple = simplified(value, key);
    const json = simple === value ? convertMembers(value) : convert(simple, key);
    parents.delete(value);
    return json;
  }

  function convertMembers(value: object): Json {
    // An array that is indexed by ids is nearly empty, and would still fill the heap with nulls.
    if (Array.isArray(value) && value.length > LIMITS.contentBytes / 2) {
      throw new RangeError(`It has a list of ${value.length} places. Give fewer, or a Map if most are empty.`);
    }
    if (Array.isArray(value)) return Array.from(value, (item, index) => convert(item, String(index)) ?? null);
    const fields = Object.entries(value).map(([key, item]) => [key, convert(item, key)]);
    return Object.fromEntries(fields.filter(([, json]) => json !== undefined));
  }

  if (typeof root === "function") throw new TypeError("It is a function, which JSON cannot hold. Call it first.");
  return convert(root, "") ?? null;
}
