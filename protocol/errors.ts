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
  "CURSOR_EXPIRED",
  "TURN_NOT_FOUND",
  "TURN_NOT_RETRYABLE",
  "TURN_TAKEN_BACK",
  "REQUEST_NOT_FOUND",
  "APPROVAL_NOT_FOUND",
  "CALL_NOT_FOUND",
  "MEMORY_NOT_FOUND",
  "SCHEDULE_NOT_FOUND",
  "FILE_NOT_FOUND",
  "FILE_CONFLICT",
  "INVALID_OUTPUT",
  "BUDGET_EXCEEDED",
  "HOOK_FAILED",
  "LOOP_FAILED",
  // The outbox
  "SUBSCRIBER_NOT_FOUND",
  "SUBSCRIBER_CONFLICT",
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
  "TOO_MANY_REQUESTS",
  "REPLY_RESTARTED",
  "INTERNAL",
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** An error as it is stored and sent between processes. */
export interface Failure {
  code: ErrorCode;
  message: string;
}

const BRAND = Symbol.for("everloop.error");

/** Programs branch on `code`; the message names the cause and the remedy. */
export class EverloopError extends Error implements Failure {
  override readonly name: string = "EverloopError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Next.js bundles a copy of this class into pages and another into routes, which may share one client. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass inherits this method, and must not match its siblings.
    return this === EverloopError ? BRAND in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is EverloopError {
  return error instanceof EverloopError && codes.includes(error.code);
}

const CAUSES_SHOWN = 5;

function shownAs(_key: string, value: unknown): unknown {
  if (value instanceof Error) return value.message;
  if (value instanceof Map || value instanceof Set) return [...value];
  return typeof value === "bigint" ? String(value) : value;
}

/** What a thrown value says of itself. Clients such as Supabase's throw plain objects. */
function ownMessageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  const { message, name, status, statusText, cause: _cause, ...rest } = thrown as Record<string, unknown>;
  const isError = thrown instanceof Error || "stack" in thrown;
  if (isError) return String(message || rest.code || name);
  if (!message && typeof statusText === "string") return `HTTP ${status} ${statusText}`.trim();
  const fields = Object.entries({ name, status, ...rest }).filter(([, value]) => value != null);
  // Beside a message, an object is likely to be the request, with its keys.
  const hasMessage = typeof message === "string" && message !== "";
  const shown = hasMessage
    ? fields.filter(([, value]) => typeof value !== "object")
    : [["message", message], ...fields];
  const details = JSON.stringify(
    thrown instanceof Map || thrown instanceof Set ? thrown : Object.fromEntries(shown),
    shownAs,
  );
  if (hasMessage) return details === "{}" ? message : `${message} ${details}`;
  return details === "{}" && thrown instanceof Object ? String(thrown) : details;
}

/** The message of whatever was thrown, and of its causes: "fetch failed" alone helps nobody. */
export function messageOf(error: unknown): string {
  let text = "";
  const chain = [error];
  for (const thrown of chain) {
    try {
      const own = ownMessageOf(thrown);
      if (!text.includes(own)) text = text ? `${text.replace(/\.$/, "")}: ${own}` : own;
      // Ours name their cause already, and leave out what must not be shown.
      if (thrown instanceof EverloopError) continue;
      const { cause, errors } = Object(thrown) as { cause?: unknown; errors?: unknown };
      const causes = [cause, ...(thrown instanceof Error && Array.isArray(errors) ? errors : [])].filter(
        (one) => one != null,
      );
      chain.push(...causes.slice(0, CAUSES_SHOWN + 1 - chain.length));
    } catch {
      text ||= "An object was thrown that cannot be put into words";
    }
  }
  return text;
}

export function memoryNotFound(id: string): EverloopError {
  return new EverloopError("MEMORY_NOT_FOUND", `This user has no memory "${id}". Take an id from list() or search().`);
}
