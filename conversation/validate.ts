import { z } from "zod";
import { type ErrorCode, EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";

export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 10)
    .map((issue) => (issue.path.length > 0 ? `${issue.path.join(".")}: ${issue.message}` : issue.message))
    .join("; ");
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
