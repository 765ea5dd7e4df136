export const ERROR_CODES = [
  // What the caller passed
  "INVALID_ARGUMENT",
  "INVALID_ASSISTANT",
  "INVALID_TOOL",
  "INVALID_SESSION_ID",
  "INVALID_MESSAGE",
  "INVALID_HISTORY",
  "INVALID_TEMPLATE",
  "INVALID_SETTINGS",
  "INVALID_LOOP",
  "TOO_LARGE",
  // Sessions and turns
  "UNKNOWN_ASSISTANT",
  "SESSION_NOT_FOUND",
  "SESSION_CONFLICT",
  "SESSION_CLOSED",
  "SESSION_ERASED",
  "MESSAGE_CONFLICT",
  "QUEUE_FULL",
  "TURN_NOT_FOUND",
  "TURN_NOT_RETRYABLE",
  "APPROVAL_NOT_FOUND",
  "MEMORY_NOT_FOUND",
  "INVALID_OUTPUT",
  "HOOK_FAILED",
  "LOOP_FAILED",
  // The model's provider
  "MISSING_API_KEY",
  "PROVIDER_AUTH",
  "PROVIDER_QUOTA",
  "PROVIDER_BAD_REQUEST",
  "PROVIDER_UNAVAILABLE",
  "RATE_LIMITED",
  "MODEL_NOT_FOUND",
  "MODEL_MISTAKE",
  "CONTEXT_OVERFLOW",
  // What Everloop runs on
  "TEMPORAL_UNAVAILABLE",
  "TEMPORAL_NOT_INSTALLED",
  "DATABASE_UNAVAILABLE",
  "DATABASE_LOCKED",
  "DATABASE_READ_ONLY",
  "DATABASE_TOO_NEW",
  "MISSING_DEPENDENCY",
  "CLIENT_CLOSED",
  // The HTTP API
  "UNAUTHORIZED",
  "FORBIDDEN",
  "NOT_FOUND",
  "INTERNAL",
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** An error as it is stored and sent between processes. */
export interface Failure {
  code: ErrorCode;
  message: string;
}

/** Programs branch on `code`; the message names the cause and the remedy. */
export class EverloopError extends Error implements Failure {
  override readonly name: string = "EverloopError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is EverloopError {
  return error instanceof EverloopError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function memoryNotFound(id: string): EverloopError {
  return new EverloopError("MEMORY_NOT_FOUND", `This user has no memory "${id}". Take an id from list() or search().`);
}
