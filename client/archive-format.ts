// A session as JSON Lines: a `session` line, then `message`, `turn` and `step` lines, then `end`.
import { z } from "zod";
import { findTranscriptFault, messageSchema } from "../conversation/transcript.js";
import { describeIssues, idSchema } from "../conversation/validate.js";
import { ERROR_CODES, EverloopError, messageOf } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { MODES } from "../protocol/state.js";

export const FORMAT = 1;
// A message at the limit, written with the longest escapes that are likely.
const LINE_LENGTH = LIMITS.contentBytes * 3;

const int = z.int32();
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
  templateParams: values,
  env: values,
  usage,
  memoryUsage: usage,
  summary: z.string().nullable(),
  summarizedUpTo: int.nullable(),
  loop: loop.nullable(),
  createdAt: time,
});

export const messageLine = z.object({
  type: z.literal("message"),
  position: int,
  turnId: idSchema.nullable(),
  source: z.enum(["user", "model", "tool", "everloop", "edit"]),
  withheld: z.enum(["images", "all"]).nullable(),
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
  digest: z.string(),
  step: int,
  firstPosition: int,
  joinedTurnId: idSchema.nullable(),
  outcome: z.enum(["completed", "cancelled", "refused", "truncated", "step_limit", "budget_exceeded"]).nullable(),
  structured: z.boolean(),
  error: z.object({ code: z.enum(ERROR_CODES).catch("INTERNAL"), message: z.string() }).nullable(),
  response: z.string().nullable(),
  usage,
  dueAt: time.nullable(),
  createdAt: time,
  finishedAt: time.nullable(),
});

export const stepLine = z.object({
  type: z.literal("step"),
  turnId: idSchema,
  step: int,
  position: int,
  name: z.string(),
  status: z.enum(["done", "failed"]),
  messagePosition: int.nullable(),
  callId: z.string().nullable(),
  attempts: int,
  usage: usage.nullable(),
  startedAt: time.nullable(),
  finishedAt: time.nullable(),
});

const line = z.discriminatedUnion("type", [
  sessionLine,
  messageLine,
  turnLine,
  stepLine,
  z.object({ type: z.literal("end") }),
]);

export interface Archive {
  session: z.output<typeof sessionLine>;
  messages: z.output<typeof messageLine>[];
  turns: z.output<typeof turnLine>[];
  steps: z.output<typeof stepLine>[];
}

export type Lines = string | Iterable<string> | AsyncIterable<string>;

export function* toLines({ session, messages, turns, steps }: Archive): Generator<string> {
  for (const record of [session, ...messages, ...turns, ...steps, { type: "end" }]) yield JSON.stringify(record);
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
  if (!parsed.success) throw refuse(`in line ${number}, ${describeIssues(parsed.error)}`);
  return parsed.data;
}

function findFault({ messages, turns, steps }: Archive): string | undefined {
  const hasTwins = (keys: string[]): boolean => new Set(keys).size < keys.length;
  const transcriptFault = findTranscriptFault(messages.map(({ message }) => message));
  if (transcriptFault) return transcriptFault;
  if (messages.some(({ position }, index) => position <= (messages[index - 1]?.position ?? -Infinity)))
    return "its messages are out of order";
  if (hasTwins(turns.map(({ id }) => id)) || hasTwins(steps.map((row) => `${row.turnId} ${row.step} ${row.position}`)))
    return "a line appears twice";
  const answered = new Set(turns.filter((turn) => turn.outcome ?? turn.error).map(({ id }) => id));
  const stray = turns.find((turn) => !answered.has(turn.joinedTurnId ?? turn.id));
  return stray && `the turn "${stray.id}" has no result`;
}

/** @throws EverloopError `INVALID_HISTORY`, naming the line. */
export async function fromLines(lines: Lines): Promise<Archive> {
  const records: z.output<typeof line>[] = [];
  let number = 0;
  for await (const text of typeof lines === "string" ? lines.split(/\r\n?|\n/) : lines) {
    number++;
    // Trimming also takes off a byte order mark and a carriage return.
    if (text.trim() !== "") records.push(parseLine(text.trim(), number));
  }
  const [session] = records;
  if (session?.type !== "session" || records.slice(1).some(({ type }) => type === "session"))
    throw refuse("it must hold one session, on its first line");
  if (records.at(-1)?.type !== "end") throw refuse('it is cut off, since its last line is not {"type":"end"}');
  const archive: Archive = {
    session,
    messages: records.filter((record) => record.type === "message"),
    turns: records.filter((record) => record.type === "turn"),
    steps: records.filter((record) => record.type === "step"),
  };
  const fault = findFault(archive);
  if (fault) throw refuse(fault);
  return archive;
}
