// What becomes of a tool's result by being stored, as a type. protocol/to-json.ts has the rules.
import type { Json } from "../protocol/json.js";

type Callable = (...args: never[]) => unknown;

/** Their stored form follows from their content. */
type Opaque =
  ArrayBuffer | ArrayBufferView | Blob | Response | AsyncIterable<unknown> | ReadonlyMap<unknown, unknown> | Error;

type StoredFields<Value> = {
  -readonly [Key in keyof Value as Value[Key] extends Callable ? never : Exclude<Key, symbol>]: Stored<Value[Key]>;
};

type Stored<Value> = unknown extends Value
  ? Json
  : Value extends string | number | boolean | null | undefined
    ? Value
    : Value extends bigint | Date
      ? string
      : Value extends Opaque
        ? Json
        : Value extends { toJSON(): infer Shown }
          ? Stored<Shown>
          : Value extends Iterable<infer Item>
            ? Json extends Item
              ? Json[]
              : Stored<undefined extends Item ? Exclude<Item, undefined> | null : Item>[]
            : StoredFields<Value>;

/** A tool that returns nothing has the result of its `commit`, which may be anything. A returned error is no result. */
export type StoredResult<Value> = undefined extends Value ? Json : Stored<Exclude<Value, Error>>;
