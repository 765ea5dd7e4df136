// A session as JSON Lines: a `session` line, then `message`, `turn`, `file`, `step` and `change` lines, then `end`.
import { z } from "zod";
import { MEDIA_TYPE } from "../conversation/files.js";
import { callsOf, type Message } from "../conversation/message.js";
import { cleanText } from "../conversation/text.js";
import { findTranscriptFault, messageSchema } from "../conversation/transcript.js";
import { describeIssues, idSchema } from "../conversation/validate.js";
import { toWritablePath } from "../conversation/workspace/paths.js";
import { toBlob } from "../prisma/store/blobs.js";
import type { NewFileVersion } from "../prisma/store/file-versions.js";
import type { PackedRecord } from "../prisma/store/messages.js";
import { ERROR_CODES, EverloopError, messageOf } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { MODES } from "../protocol/state.js";
import { metadataSchema, titleSchema } from "./session-details.js";

export const FORMAT = 1;
// A message at the limit, written with the longest escapes that are likely.
const LINE_LENGTH = LIMITS.contentBytes * 3;

const int = z.int32();
/** Text that gets a column of its own, where PostgreSQL takes no NUL. */
const column = z.string().overwrite(cleanText);
const time = z.coerce.date();
const values = z.record(z.string(), z.json());
const usage = z.looseObject({ promptTokens: z.number(), completionTokens: z.number(), totalTokens: z.number() });
const replay = z.object({ provider: z.string(), data: z.json() });

const loop = z.object({
  name: z.string(),
  status: z.enum(["running", "answering", "waiting", "done", "stopped"]),
  turnId: z.string(),
  step: int,
  state: z.json().optional(),
  result: z.json().optional(),
  message: z.string(),
  journal: z.array(z.object({ type: z.enum(["say", "ask", "strategy", "runTurn", "sleep"]), value: z.json() })),
});

export const sessionLine = z.object({
  type: z.literal("session"),
  format: z.literal(FORMAT, `Expected ${FORMAT}. A higher number needs a newer Everloop`),
  id: idSchema,
  assistant: idSchema,
  userId: idSchema,
  tenantId: idSchema.nullish().transform((id) => id ?? undefined),
  // Their budgets hold for the copy too, and their names load it.
  handover: z
    .object({ earlier: z.array(idSchema).optional() })
    .nullish()
    .transform((handover) => (handover?.earlier ? handover : undefined)),
  title: titleSchema.nullish().transform((title) => title || undefined),
  metadata: metadataSchema.nullish().transform((metadata) => metadata ?? undefined),
  ttlMs: z
    .number()
    .min(0)
    .max(LIMITS.longestRetentionMs)
    .nullish()
    .transform((ms) => ms ?? undefined),
  templateParams: values,
  env: values,
  usage,
  memoryUsage: usage,
  summary: column.nullable(),
  summarizedUpTo: int.nullable(),
  loop: loop.nullable(),
  standing: z
    .array(z.object({ position: int, tool: z.string(), input: z.json(), isUncertain: z.literal(true).optional() }))
    .nullable()
    .default(null),
  createdAt: time,
});

export const messageLine = z.object({
  type: z.literal("message"),
  position: int,
  turnId: idSchema.nullable(),
  source: z.enum(["user", "model", "tool", "everloop", "edit", "person"]),
  withheld: z.enum(["images", "text", "all"]).nullable(),
  createdAt: time,
  message: messageSchema,
  replay: replay.optional(),
});

export const turnLine = z.object({
  type: z.literal("turn"),
  id: idSchema,
  sequence: int.min(1),
  mode: z.enum(MODES),
  status: z.enum(["joined", "finished", "failed"]),
  digest: column,
  step: int,
  firstPosition: int,
  joinedTurnId: idSchema.nullable(),
  outcome: z
    .enum(["completed", "cancelled", "refused", "truncated", "step_limit", "budget_exceeded", "paused"])
    .nullable(),
  structured: z.boolean(),
  error: z.object({ code: z.enum(ERROR_CODES).catch("INTERNAL"), message: z.string() }).nullable(),
  response: column.nullable(),
  sources: z
    .array(z.object({ url: z.url({ protocol: /^https?$/i }), title: z.string() }))
    .nullable()
    .default(null),
  usage,
  options: z
    .object({
      context: z.array(messageSchema),
      schema: values,
      checkedSchema: values,
      frontendTools: z.array(
        z.object({ name: z.string(), description: z.string().optional(), parameters: z.json().optional() }),
      ),
    })
    .partial()
    .nullable()
    .default(null),
  feedback: z
    .object({
      score: z.number().optional(),
      comment: z.string().optional(),
      by: z.string().optional(),
      at: z.iso.datetime(),
    })
    .nullable()
    .default(null),
  originTurnId: idSchema.nullable().default(null),
  copiedFrom: idSchema.nullable().default(null),
  dueAt: time.nullable(),
  createdAt: time,
  finishedAt: time.nullable(),
});

export const stepLine = z.object({
  type: z.literal("step"),
  turnId: idSchema,
  step: int,
  position: int,
  name: column,
  status: z.enum(["done", "failed"]),
  messagePosition: int.nullable(),
  callId: column.nullable(),
  attempts: int,
  usage: usage.nullable(),
  effect: z
    .object({ none: z.literal(true), input: z.json() })
    .partial()
    .nullable()
    .default(null),
  startedAt: time.nullable(),
  finishedAt: time.nullable(),
});

const changePlace = {
  type: z.literal("change"),
  name: z.string(),
  number: int,
  turnId: idSchema.nullable(),
  position: int,
};
const names = z.array(idSchema).optional();
const handover = z.object({ earlier: names, next: idSchema.optional() }).nullable();

/** What a part of the session's state was before a turn changed it, so that a copy can be rewound too. */
export const changeLine = z.discriminatedUnion("kind", [
  z.object({ ...changePlace, kind: z.literal("env"), name: idSchema, earlier: z.json().optional() }),
  z.object({
    ...changePlace,
    kind: z.literal("summary"),
    earlier: sessionLine.pick({ summary: true, summarizedUpTo: true }),
  }),
  z.object({ ...changePlace, kind: z.literal("title"), earlier: z.object({ title: z.null() }) }),
  z.object({ ...changePlace, kind: z.literal("loop"), earlier: sessionLine.pick({ loop: true }) }),
  z.object({ ...changePlace, kind: z.literal("assistant"), earlier: z.object({ assistant: idSchema, handover }) }),
]);

function isWritablePath(path: string): boolean {
  try {
    return toWritablePath(path) === path;
  } catch {
    return false;
  }
}

/** One version of a file in the workspace. Without `data`, that turn deleted it. */
const fileLine = z.object({
  type: z.literal("file"),
  path: z.string().refine(isWritablePath, "Expected a path in a workspace"),
  version: int.min(1).max(2 ** 30),
  turnId: idSchema.nullable(),
  mediaType: z.string().regex(MEDIA_TYPE).or(z.literal("")),
  createdAt: time,
  data: z
    .base64()
    .max(Math.ceil(LIMITS.contentBytes / 3) * 4)
    .nullable(),
});

const line = z.discriminatedUnion("type", [
  sessionLine,
  messageLine,
  turnLine,
  stepLine,
  changeLine,
  fileLine,
  z.object({ type: z.literal("end") }),
]);

export type SessionLine = z.output<typeof sessionLine>;
type TurnLine = z.output<typeof turnLine>;

/** A line, with a message in the store's form. */
export type ArchiveItem =
  | SessionLine
  | ({ type: "message" } & PackedRecord)
  | ({ type: "file" } & NewFileVersion)
  | TurnLine
  | z.output<typeof stepLine | typeof changeLine>;

export type Lines = string | Iterable<string> | AsyncIterable<string>;

export function toLine(item: ArchiveItem): string {
  if (item.type === "file") {
    const { type, path, version, turnId, mediaType, createdAt, bytes } = item;
    const data = bytes ? Buffer.from(bytes).toString("base64") : null;
    return JSON.stringify({ type, path, version, turnId, mediaType, createdAt, data });
  }
  if (item.type !== "message") return JSON.stringify(item);
  const { replay, ...message } = item.message;
  return JSON.stringify({ ...item, message, replay });
}

function refuse(fault: string): EverloopError {
  return new EverloopError(
    "INVALID_HISTORY",
    `The export cannot be imported: ${fault}. Export the session again. Nothing was changed.`,
  );
}

function parseLine(text: string, number: number): z.output<typeof line> {
  if (text.length > LINE_LENGTH) throw refuse(`line ${number} is longer than any message can be`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw refuse(`line ${number} is not JSON (${messageOf(error)})`);
  }
  const parsed = line.safeParse(value);
  if (!parsed.success && Object(value).type === "user") throw refuse("it is the export of a user, not of one session");
  if (!parsed.success) throw refuse(`in line ${number}, ${describeIssues(parsed.error)}`);
  return parsed.data;
}

/** Checks what no single line shows. It keeps ids, and none of the content. */
class Outline {
  private readonly messages: Message[] = [];
  private readonly turns: Pick<TurnLine, "id" | "joinedTurnId">[] = [];
  private readonly answered = new Set<string>();
  private readonly keys = new Set<string>();
  private lastPosition = -Infinity;

  add(record: z.output<typeof line>): void {
    if (record.type === "message") {
      if (record.position <= this.lastPosition) throw refuse("its messages are out of order");
      this.lastPosition = record.position;
      const calls = callsOf(record.message).map((call) => ({ ...call, function: { name: "", arguments: "" } }));
      this.messages.push({ ...record.message, content: "", ...(calls.length > 0 && { tool_calls: calls }) });
    } else if (record.type === "turn") {
      this.addKey(record.id);
      this.turns.push({ id: record.id, joinedTurnId: record.joinedTurnId });
      if (record.outcome ?? record.error) this.answered.add(record.id);
    } else if (record.type === "step") {
      this.addKey(record.turnId, record.step, record.position);
    } else if (record.type === "change") {
      this.addKey(record.kind, record.name, record.number);
    } else if (record.type === "file") {
      this.addKey(record.path, record.version);
    }
  }

  finish(): void {
    const stray = this.turns.find((turn) => !this.answered.has(turn.joinedTurnId ?? turn.id));
    const fault = findTranscriptFault(this.messages) ?? (stray && `the turn "${stray.id}" has no result`);
    if (fault) throw refuse(fault);
  }

  private addKey(...parts: (string | number)[]): void {
    const key = JSON.stringify(parts);
    if (this.keys.has(key)) throw refuse("a line appears twice");
    this.keys.add(key);
  }
}

/**
 * Yields the session first. Only the end shows that the export is whole.
 * @throws EverloopError `INVALID_HISTORY`, naming the line.
 */
export async function* fromLines(lines: Lines): AsyncGenerator<ArchiveItem> {
  const notOneSession = "it must hold one session, on its first line";
  const outline = new Outline();
  let lastType: string | undefined;
  let number = 0;
  for await (const text of typeof lines === "string" ? lines.split(/\r\n?|\n/) : lines) {
    number++;
    // Trimming also takes off a byte order mark and a carriage return.
    if (text.trim() === "") continue;
    const record = parseLine(text.trim(), number);
    if ((record.type === "session") !== (lastType === undefined)) throw refuse(notOneSession);
    lastType = record.type;
    outline.add(record);
    if (record.type === "message") {
      const { message, replay, ...row } = record;
      yield { ...row, message: { ...message, replay } };
    } else if (record.type === "file") {
      const { data, ...file } = record;
      yield { ...file, ...(data === null ? { digest: null, size: 0 } : toBlob(Buffer.from(data, "base64"))) };
    } else if (record.type !== "end") {
      yield record;
    }
  }
  if (lastType === undefined) throw refuse(notOneSession);
  if (lastType !== "end") throw refuse('it is cut off, since its last line is not {"type":"end"}');
  outline.finish();
}
