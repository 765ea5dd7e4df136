// One notation for TypeScript types, HTTP routes and commands, so that one comparison serves them all.

/**
 * A string is a leaf (`number`, `"queue"`, `Date`) or, after `#`, a named shape. A list is a union. An object has
 * fields, of which those that end in `?` are optional. A few fields have a meaning of their own:
 * `[]` is a list's element, `[key]` a record's value, `()` a function's signatures, and `(class)` marks a class.
 */
export type Shape = string | Shape[] | Fields;
export type Fields = { [field: string]: Shape };

export interface Surface {
  /** What a program can call or read. */
  values: Fields;
  /** What a program can name, with no telling whether it makes or reads such a value. */
  types: Fields;
  named: Fields;
}

export const ARGUMENTS = "(arguments)";

export function union(members: Shape[]): Shape {
  const distinct = [...new Map(members.flat().map((member) => [JSON.stringify(member), member])).values()];
  return distinct.length === 1 ? (distinct[0] as Shape) : distinct;
}

export function field(name: string, isOptional: boolean): string {
  return isOptional ? `${name}?` : name;
}
