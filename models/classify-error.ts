import { APIError } from "openai";
import { mayBeProxied } from "../conversation/proxy.js";
import { cleanText, preview } from "../conversation/text.js";
import { type ErrorCode, EverloopError, messageOf } from "../protocol/errors.js";
import { isRecord, recordIn, recordsIn, stringIn } from "./loose-json.js";
import { withoutSecrets } from "./secrets.js";
import { ModelError, type ModelErrorKind, type Server } from "./types.js";

export const RETRY_AFTER_CEILING_MS = 120_000;
const QUOTE_LENGTH = 1000;
// Some servers quote the whole request, and several patterns here take more than linear time.
const READ_LENGTH = 8000;

/** A provider's answer with an error status. The body may be nested, flat, in a list, or plain text. */
export function httpError(status: number, body: unknown, headers: Headers = new Headers()): APIError {
  const inner: unknown = Array.isArray(body) ? body[0] : body;
  return APIError.generate(status, { error: recordIn(inner).error || inner }, undefined, headers);
}

/** An error that came inside a 200 reply, or a reply that cannot be used. It is classified like any other. */
export function replyError(error: unknown): APIError {
  return new APIError(undefined, isRecord(error) ? error : { message: String(error) }, undefined, undefined);
}

interface Report {
  /** 0 when neither the response nor its body has one. */
  status: number;
  /** The body's code, type and status names. */
  labels: string;
  words: string;
}

interface Rule {
  when(report: Report): boolean;
  kind: ModelErrorKind;
  code: ErrorCode;
  cause: string;
  remedy: string;
}

// Not the bare word "quota", which Google uses for throttling.
const NO_CREDIT =
  /insufficient[_ ](quota|balance|credits|funds)|billing_(hard_limit|not_active)|exceeded_current_quota|credit balance is too low|credit_balance_exhausted|(organization|project)_(spend|usage)_limit|reached your specified (api|workspace)|arrearage/i;
const OVERFLOW =
  /context[_ ](length|window)[_ ]exceeded|exceed_context_size|maximum (context|prompt) length|exceeds? (the )?(available |model's )?context (size|window|length|limit)|(prompt|input) is too long|input token count.*exceeds the maximum|reduce the length of the messages|longer than the maximum model length|exceeded model token limit|range of input length|greater than the context length|context (size|length) (has been exceeded|of only|is only)|longer than the (model's )?context length|prompt too long|exceeded max(imum)? context|maximum allowed input length|too many (input|prompt) tokens|request_too_large/i;
// A request that alone is larger than a minute's allowance. No wait helps it.
const OVER_ALLOWANCE = /request too large.{0,300}tokens per min|request too large.{0,300}\btpm\b/i;
const BAD_KEY =
  /invalid_api_key|authentication_error|api key not valid|(incorrect|invalid|valid) api key|api key expired/i;
const NO_MODEL =
  /model_not_found|model_decommissioned|DeploymentNotFound|(invalid|unknown|not a valid) model|model not exist|\bmodel\b.{0,100}(does not exist|not found)/i;
const FILTERED =
  /content_filter|policy_violation|\b(bio|cyber)_policy|data_inspection_failed|flagged|content exists risk/i;
const MISTAKE =
  /tool_use_failed|json_validate_failed|output_parse_failed|malformed_function_call|error parsing tool call/i;

const BAD_REQUEST_CODE = /invalid_|unsupported_|image|data_residency_mismatch|validation_?(error|exception)/i;

const says = (pattern: RegExp, { labels, words }: Report): boolean => pattern.test(`${labels} ${words}`);

// The first rule that holds decides.
const RULES: Rule[] = [
  {
    when: ({ labels }) => labels.includes("missing_api_key"),
    kind: "fatal",
    code: "MISSING_API_KEY",
    cause: "wants an API key",
    remedy: "Then retry the turn.",
  },
  {
    when: (report) => report.status === 402 || says(NO_CREDIT, report),
    kind: "fatal",
    code: "PROVIDER_QUOTA",
    cause: "has no credit left for this key",
    remedy: "Add credit or raise the spending limit, then retry the turn.",
  },
  {
    when: (report) => says(OVER_ALLOWANCE, report),
    kind: "overflow",
    code: "CONTEXT_OVERFLOW",
    cause: "found the request larger than this key's tokens for a minute",
    remedy: "Lower `max_tokens`, shorten the system message and tools, or raise the rate limit.",
  },
  {
    when: ({ status, labels }) =>
      status === 429 || (status === 0 && /rate_limit|too_many_requests|throttling/i.test(labels)),
    kind: "transient",
    code: "RATE_LIMITED",
    cause: "is limiting requests",
    remedy: "Wait, raise the rate limit, or give the assistant `fallbacks`.",
  },
  {
    when: (report) => says(MISTAKE, report),
    kind: "mistake",
    code: "MODEL_MISTAKE",
    cause: "rejected the model's own output",
    remedy: "Simplify the schema, or use a stronger model.",
  },
  {
    when: (report) => report.status === 413 || says(OVERFLOW, report),
    kind: "overflow",
    code: "CONTEXT_OVERFLOW",
    cause: "found the request too long",
    remedy: "Set the assistant's `contextTokens` to the model's window, or lower `max_tokens`.",
  },
  {
    when: (report) => report.status < 500 && says(FILTERED, report),
    kind: "filtered",
    code: "PROVIDER_BAD_REQUEST",
    cause: "blocked the request with its content filter",
    remedy: "Reword the message.",
  },
  {
    when: (report) => report.status === 404 || (report.status < 500 && says(NO_MODEL, report)),
    kind: "fatal",
    code: "MODEL_NOT_FOUND",
    cause: "does not know the model or the path",
    remedy: "Check the assistant's `model`, and the base URL, which usually ends in /v1.",
  },
  {
    when: (report) => report.status === 401 || report.status === 403 || (report.status < 500 && says(BAD_KEY, report)),
    kind: "fatal",
    code: "PROVIDER_AUTH",
    cause: "refused the API key",
    remedy: "Check KEY_SETTING, then retry the turn.",
  },
  {
    when: ({ status, labels }) =>
      status === 0 ? BAD_REQUEST_CODE.test(labels) : status < 500 && ![408, 409, 425, 498, 499].includes(status),
    kind: "fatal",
    code: "PROVIDER_BAD_REQUEST",
    cause: "rejected the request",
    remedy: "Check the assistant's `params`, tools and `provider` settings.",
  },
];

const PROXY_ADVICE = " A proxy is set, so check HTTPS_PROXY, HTTP_PROXY and NO_PROXY too.";

const OTHERWISE: Omit<Rule, "when"> = {
  kind: "transient",
  code: "PROVIDER_UNAVAILABLE",
  cause: "failed",
  remedy: "Check that the server is up. If this keeps happening, give the assistant `fallbacks`.",
};

const KEY_NOT_SENT: Omit<Rule, "when"> = {
  kind: "fatal",
  code: "MISSING_API_KEY",
  cause: "wants an API key",
  remedy: "Set provider.apiKey. OPENAI_API_KEY is sent only to OPENAI_BASE_URL, or to OpenAI when that is unset.",
};

function rootCause(error: unknown): string {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : messageOf(error);
}

function reportOf(error: unknown): Report {
  if (!(error instanceof APIError) || !error.error) {
    const status = [recordIn(error).status, recordIn(error).statusCode].map(Number).find((given) => given >= 300);
    return { status: status ?? 0, labels: "", words: rootCause(error) };
  }
  const body = recordIn(error.error);
  const said: unknown = body.message || body.detail || error.error;
  // OpenRouter's own message is only "Provider returned error".
  const upstream = stringIn(recordIn(body.metadata).raw);
  const [words, param] = [typeof said === "string" ? said : JSON.stringify(said), stringIn(body.param)];
  const statuses = [error.status, body.status_code, body.code, body.status].map(Number);
  return {
    status: statuses.find((status) => status >= 300 && status < 600) ?? 0,
    labels: [body.code, body.type, body.status].map(stringIn).join(" "),
    words: `${words} ${upstream}${param && !words.includes(param) ? `(${param})` : ""}`,
  };
}

const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000 };

/** From words such as "try again in 1m2.5s" or "retry after 41 seconds". */
function waitIn(words: string): number {
  const span = /(?:try again|retry) (?:in|after) ((?:[\d.]{1,20} ?[hms][a-z]{0,12} ?){1,3})/i.exec(words)?.[1] ?? "";
  const parts = [...span.toLowerCase().matchAll(/([\d.]+) ?(ms|milli|[hms])/g)];
  return parts.length > 0
    ? parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 1), 0)
    : Number.NaN;
}

function retryAfterMsOf(error: unknown, { words }: Report): number | undefined {
  const { headers, error: body } = error instanceof APIError ? error : { headers: undefined, error: undefined };
  const header = headers?.get("retry-after") || undefined;
  const inBody = recordsIn(recordIn(body).details).find(({ retryDelay }) => retryDelay)?.retryDelay;
  const asked = [
    Number(headers?.get("retry-after-ms") || undefined),
    Number(header ?? Number.parseFloat(stringIn(inBody))) * 1000,
    Date.parse(header ?? "") - Date.now(),
    waitIn(words),
  ].find((ms) => !Number.isNaN(ms));
  return asked === undefined ? undefined : Math.ceil(Math.min(Math.max(asked, 0), RETRY_AFTER_CEILING_MS));
}

/** Decides what any failure of a request to a provider means. */
export function classifyError(error: unknown, server: Server, model: string): ModelError {
  if (error instanceof ModelError) return error;
  if (error instanceof EverloopError) return new ModelError("fatal", error.code, error.message);
  const whole = reportOf(error);
  const report = { ...whole, labels: whole.labels.slice(0, QUOTE_LENGTH), words: whole.words.slice(0, READ_LENGTH) };
  const rule = RULES.find(({ when }) => when(report)) ?? OTHERWISE;
  const { kind, code, cause, remedy } = rule.code === "PROVIDER_AUTH" && server.keyless ? KEY_NOT_SENT : rule;
  const safe = (text: string): string =>
    cleanText(
      preview(
        withoutSecrets(text, server)
          .replace(/[\s\p{Cc}]+/gu, " ")
          .trim(),
        QUOTE_LENGTH,
      ),
    );
  // Inside a stream, the code may be all that says what went wrong.
  const labels = report.status === 0 && report.labels.trim();
  const quote = safe(labels ? `${report.words.trim()} (${labels})` : report.words).replace(/(?<![.!?…])$/, ".");
  const facts = report.status ? `${model}, status ${report.status}` : model;
  const isUnanswered = rule === OTHERWISE && !report.status && !report.labels && mayBeProxied(server.name);
  const advice = remedy.replace("KEY_SETTING", server.keySetting) + (isUnanswered ? PROXY_ADVICE : "");
  const message = `${server.name} ${cause} (${facts}): ${quote} ${advice}`;
  const retryAfterMs = kind === "transient" ? retryAfterMsOf(error, report) : undefined;
  return new ModelError(kind, code, message, retryAfterMs, quote, report.status);
}
