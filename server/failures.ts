import { preview } from "../conversation/text.js";
import { type ErrorCode, EverloopError, type Failure } from "../protocol/errors.js";
import { TooManyRequests } from "./throttle.js";

/** A message may quote the request, whose size the caller chooses. */
const MESSAGE_LENGTH = 4000;

const STATUSES: [status: number, codes: RegExp][] = [
  [401, /^UNAUTHORIZED$/],
  [403, /^FORBIDDEN$/],
  [502, /^(PROVIDER_|MODEL_|MISSING_API_KEY|RATE_LIMITED|INVALID_OUTPUT)/],
  [400, /^INVALID_(ARGUMENT|SESSION_ID|MESSAGE|HISTORY)$/],
  [404, /NOT_FOUND$|^UNKNOWN_ASSISTANT$/],
  [409, /_CONFLICT$|^(SESSION_CLOSED|TURN_NOT_RETRYABLE|TURN_TAKEN_BACK)$/],
  [410, /^(SESSION_ERASED|CURSOR_EXPIRED)$/],
  [413, /^(TOO_LARGE|CONTEXT_OVERFLOW)$/],
  [429, /^(QUEUE_FULL|TOO_MANY_REQUESTS)$/],
  [503, /^(TEMPORAL_|DATABASE_|CLIENT_CLOSED)/],
];

function statusOf(code: ErrorCode): number {
  return STATUSES.find(([, codes]) => codes.test(code))?.[0] ?? 500;
}

/** What a caller may be told. Any other error could hold anything, so it goes to the log. */
export function failureOf(error: unknown): Failure {
  if (error instanceof EverloopError) return { code: error.code, message: preview(error.message, MESSAGE_LENGTH) };
  console.error("Everloop's server failed to answer a request:", error);
  return { code: "INTERNAL", message: "The server failed. Its log has the cause." };
}

export function failureResponse(error: unknown, more: object = {}): Response {
  const failure = failureOf(error);
  const headers = new Headers();
  if (failure.code === "UNAUTHORIZED") headers.set("www-authenticate", "Bearer");
  if (error instanceof TooManyRequests) headers.set("retry-after", String(error.retryAfterSeconds));
  return Response.json({ error: failure, ...more }, { status: statusOf(failure.code), headers });
}
