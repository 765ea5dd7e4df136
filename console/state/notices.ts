// What a person is told. The API's own messages are for programmers: they name methods and count bytes.
import { signal } from "@preact/signals";
import { type ErrorCode, EverloopError, type Failure, messageOf } from "../../protocol/errors.js";

const UNAVAILABLE = "The server cannot do this just now. Try again in a moment.";
export const ID_TAKEN = "That id is taken. Choose another.";

const WORDING: Partial<Record<ErrorCode, string>> = {
  SESSION_NOT_FOUND: "There is no such session. It may have been erased.",
  SESSION_ERASED: "This session has been erased.",
  SESSION_CONFLICT: ID_TAKEN,
  SESSION_CLOSED: "This session is closed, and takes no more messages.",
  INVALID_SESSION_ID: "That cannot be a session's id. Use a shorter one, in plain characters.",
  UNKNOWN_ASSISTANT: "No running worker has this assistant.",
  MESSAGE_CONFLICT: "An earlier version of this message has arrived already.",
  QUEUE_FULL: "Too many messages are waiting. Send this one when some have been answered.",
  TOO_LARGE: "That is too large for this server.",
  TURN_NOT_FOUND: "This turn is no longer there.",
  TURN_NOT_RETRYABLE: "The conversation has moved on, so this turn cannot be tried again.",
  TURN_TAKEN_BACK: "This turn has been taken back already.",
  REQUEST_NOT_FOUND: "No request is kept for this call. It is still running, or was copied from another session.",
  APPROVAL_NOT_FOUND: "This call no longer waits.",
  CALL_NOT_FOUND: "This call no longer waits.",
  MEMORY_NOT_FOUND: "This memory has been deleted.",
  SCHEDULE_NOT_FOUND: "This schedule has been deleted.",
  FILE_NOT_FOUND: "This file has been deleted.",
  SUBSCRIBER_NOT_FOUND: "This subscriber has been removed.",
  UNAUTHORIZED: "You are signed out.",
  FORBIDDEN: "You are not allowed to do this.",
  TOO_MANY_REQUESTS: "That was too much at once. Try again in a moment.",
  TEMPORAL_UNAVAILABLE: UNAVAILABLE,
  DATABASE_UNAVAILABLE: UNAVAILABLE,
  DATABASE_LOCKED: UNAVAILABLE,
  CLIENT_CLOSED: UNAVAILABLE,
  INTERNAL: UNAVAILABLE,
};

const TURN_FAILURES: Partial<Record<ErrorCode, string>> = {
  MISSING_API_KEY: "The assistant has no key for its model.",
  PROVIDER_AUTH: "The model's provider refused the assistant's key.",
  PROVIDER_QUOTA: "The account with the model's provider has run out.",
  PROVIDER_UNAVAILABLE: "The model could not be reached.",
  RATE_LIMITED: "The model is too busy.",
  CONTEXT_OVERFLOW: "This is more than the model can read at once.",
  UNKNOWN_ASSISTANT: WORDING.UNKNOWN_ASSISTANT,
  SESSION_CLOSED: "The session was closed.",
};

/** Other errors are about what the person typed, and say what is wrong with it. */
export function explain(error: unknown): string {
  const known = error instanceof EverloopError && WORDING[error.code];
  return known || messageOf(error).replace(/^(The (body|query)|An option of \w+) is not valid\. /, "");
}

export function explainTurnFailure({ code }: Failure): string {
  return TURN_FAILURES[code] ?? "The assistant could not answer.";
}

export const notice = signal<{ text: string; isGood?: boolean } | undefined>(undefined);

export function complain(text: string): void {
  notice.value = { text };
}

export function confirm(text: string): void {
  notice.value = { text, isGood: true };
}

/** Runs what the user asked for, and tells them if it fails. */
export async function attempt(work: () => Promise<unknown>): Promise<void> {
  notice.value = undefined;
  try {
    await work();
  } catch (error) {
    complain(explain(error));
  }
}
