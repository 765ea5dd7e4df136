import { z } from "zod";
import { type ErrorCode, EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { preview } from "./text.js";

/** An issue of zod or of another Standard Schema library. Those of a union hold the issues of its alternatives. */
interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
  readonly code?: string;
  readonly errors?: unknown;
  readonly issues?: unknown;
}

const ISSUES_SHOWN = 10;
const ALTERNATIVES_SHOWN = 3;
const UNIONS_OPENED = 2;
const TEXT_LENGTH = 4000;

function alternativesOf({ errors, issues }: Issue): Issue[][] {
  if (Array.isArray(errors) && errors.every(Array.isArray)) return errors;
  return Array.isArray(issues) && issues.length > 0 ? [issues] : [];
}

/** A wrong tag or a missing field suggests another alternative. A wrong value in a known field suggests this one. */
function distanceOf(issues: Issue[]): number {
  const weightOf = ({ code, message, path = [] }: Issue): number => {
    if (path.length === 0) return code === "invalid_type" ? 100 : 1;
    return path.length > 1 ? 1 : code === "invalid_value" ? 10 : message.endsWith("undefined") ? 3 : 1;
  };
  return issues.reduce((sum, issue) => sum + weightOf(issue), 0);
}

function describe(issues: readonly Issue[], parent: string[], depth: number): string {
  const lines = issues.slice(0, ISSUES_SHOWN).map((issue) => {
    const path = [...parent, ...Array.from(issue.path ?? [], (key) => String(typeof key === "object" ? key.key : key))];
    const own = path.length > 0 ? `${path.join(".")}: ${issue.message}` : issue.message;
    const alternatives = alternativesOf(issue).toSorted((a, b) => distanceOf(a) - distanceOf(b));
    const [nearest] = alternatives;
    // A union with a message of its own has said what it wants.
    if (!nearest || !issue.message.startsWith("Invalid ")) return own;
    const close = alternatives.filter((other) => distanceOf(other) <= distanceOf(nearest) + 2);
    const shown = close.slice(0, depth < UNIONS_OPENED ? ALTERNATIVES_SHOWN : 1);
    const details = shown.map((other) => describe(depth < UNIONS_OPENED ? other : other.slice(0, 1), path, depth + 1));
    return [...new Set(details)].join("; or else ");
  });
  return lines.join("; ");
}

/** Each fault with its field. For a union, the faults of the alternatives that came nearest. */
export function describeIssues({ issues }: { issues: readonly Issue[] }): string {
  return preview(describe(issues, [], 0), TEXT_LENGTH);
}

/** Parses input at an edge. `what` starts the error's sentence, as in "The message". */
export function validate<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new EverloopError(code, `${what} is not valid. ${describeIssues(parsed.error)}.`);
}

function bytesInJson(text: string): number {
  return Buffer.byteLength(JSON.stringify(text)) - 2;
}

/** A session, user or message id. */
export const idSchema: z.ZodType<string> = z
  .string()
  .refine(
    (id) => id !== "" && id === id.trim() && bytesInJson(id) <= LIMITS.idBytes && !/[\p{Cc}\p{Cs}]/u.test(id),
    `Use 1 to ${LIMITS.idBytes} bytes of text, with no control characters and no space at either end`,
  );

export function functionSchema<T>(): z.ZodType<T> {
  return z.custom<T>((value) => typeof value === "function", "Expected a function");
}

export function refuseIfTooLarge(bytes: number, what: string): void {
  if (bytes <= LIMITS.contentBytes) return;
  const size = (bytes / 2 ** 20).toFixed(1);
  throw new EverloopError(
    "TOO_LARGE",
    `${what} is ${size} MB, and the limit is ${LIMITS.contentBytes / 2 ** 20} MB. Split it, or store it elsewhere and pass a reference.`,
  );
}

/** JSON where only text can stand, as in a query or a flag. */
export const jsonText = z.string().transform((text, ctx): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    ctx.addIssue('Expected JSON, such as {"plan":"pro"}');
    return z.NEVER;
  }
});
