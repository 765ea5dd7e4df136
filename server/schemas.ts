// What the API answers. Each schema is tied to the client's type, so that the OpenAPI document cannot fall behind it.
import { z } from "zod";
import type * as client from "../client/index.js";
import { contentPartSchema } from "../conversation/transcript.js";
import { ERROR_CODES } from "../protocol/errors.js";
import { APPROVAL_STATUSES, MODES, SESSION_STATUSES, SKIP_REASONS } from "../protocol/state.js";

const text = z.string();
const count = z.int();
const time = z.iso.datetime();
export const json = z.unknown() as z.ZodType<client.Json>;
const outcome = z.enum(["completed", "cancelled", "refused", "truncated", "step_limit", "budget_exceeded", "paused"]);
const turnStatus = z.enum(["scheduled", "queued", "running", "joined", "finished", "failed"]);

export const Content: z.ZodType<client.Content> = z.union([text, z.array(contentPartSchema)]);

export const Failure: z.ZodType<client.Failure> = z.object({ code: z.enum(ERROR_CODES), message: text });

export const Usage: z.ZodType<client.Usage> = z.object({
  promptTokens: count,
  completionTokens: count,
  totalTokens: count,
  cachedTokens: count.optional(),
  cacheWriteTokens: count.optional(),
  reasoningTokens: count.optional(),
  cost: z.number().optional(),
  estimated: z.literal(true).optional(),
});

export const FileInfo: z.ZodType<client.FileInfo> = z.object({
  path: text,
  size: count,
  mediaType: text,
  updatedAt: time,
});

const parked = z.object({
  id: text,
  tool: text,
  input: json,
  expiresAt: time.optional(),
  delegate: text.optional(),
  background: z.literal(true).optional(),
});
const approval = parked.extend({ approver: z.literal("operator").optional() });

export const Approval: z.ZodType<client.PendingApproval> = approval;

export const PendingCall: z.ZodType<client.PendingCall> = parked.extend({ completer: z.literal("user").optional() });

export const ApprovalInfo: z.ZodType<client.ApprovalInfo> = approval.extend({
  sessionId: text,
  userId: text.optional(),
  tenantId: text.optional(),
  status: z.enum(APPROVAL_STATUSES),
  createdAt: time,
  decidedAt: time.optional(),
  by: text.optional(),
  reason: text.optional(),
  editedInput: json.optional(),
});

export const SessionSummary = z.object({
  id: text,
  assistant: text,
  userId: text,
  tenantId: text.optional(),
  title: text.optional(),
  metadata: z.record(text, json).optional(),
  ttl: z
    .union([z.number(), z.literal("never")])
    .optional()
    .describe("Its own, in milliseconds."),
  status: z.enum(SESSION_STATUSES),
  paused: z.literal(true).optional(),
  queued: count,
  usage: Usage,
  memoryUsage: Usage,
  lastTurn: z
    .object({
      id: text,
      outcome: z.enum([...outcome.options, "failed"]),
      response: text.describe("The first 2 KB."),
      responseCut: z.literal(true).optional(),
      error: Failure.optional(),
    })
    .nullable(),
  createdAt: time,
  updatedAt: time,
}) satisfies z.ZodType<client.SessionSummary>;

const retry = z.object({ attempt: count, error: Failure, model: text, retryAt: time });

export const Session: z.ZodType<client.SessionInfo> = SessionSummary.extend({
  parentId: text.optional(),
  turn: z.object({ id: text, step: count, retry: retry.optional() }).nullable(),
  pendingApprovals: z.array(Approval),
  pendingCalls: z.array(PendingCall),
  cursor: count.describe("Events after this cursor tell of everything that this view lacks."),
  prunedUpTo: count.optional().describe("The events up to this cursor were pruned."),
});

const sources = z.array(z.object({ url: text, title: text }));

export const Turn: z.ZodType<client.TurnInfo> = z.object({
  id: text,
  sequence: count,
  kind: z.enum(["message", "edit"]),
  mode: z.enum(MODES),
  status: turnStatus,
  message: Content.nullable(),
  joinedTurnId: text.optional(),
  outcome: outcome.optional(),
  response: text.optional(),
  sources: sources.optional(),
  error: Failure.optional(),
  usage: Usage,
  takenBack: z.literal(true).optional(),
  replacedBy: text.optional(),
  feedback: z
    .object({ score: z.number().optional(), comment: text.optional(), by: text.optional(), at: time })
    .optional(),
  dueAt: time.optional(),
  createdAt: time,
  finishedAt: time.optional(),
});

export const TurnResult: z.ZodType<Omit<client.TurnResult, "output">> = z.object({
  id: text,
  outcome,
  response: text,
  output: json.optional(),
  sources,
  usage: Usage,
});

export const Step: z.ZodType<client.StepInfo> = z.object({
  step: count,
  kind: z.enum(["model", "tool"]),
  name: text,
  status: z.enum(["open", "waiting", "done", "failed"]),
  attempts: count,
  callId: text.optional(),
  input: json.optional(),
  content: Content.optional(),
  usage: Usage.optional(),
  delegateId: text.optional(),
  startedAt: time.optional(),
  finishedAt: time.optional(),
});

const toolCall = z.object({
  id: text,
  type: z.literal("function"),
  function: z.object({ name: text, arguments: text }),
});

export const Message: z.ZodType<client.Message> = z.union([
  z.object({ role: z.literal("system"), content: Content, name: text.optional() }),
  z.object({ role: z.literal("user"), content: Content, name: text.optional() }),
  z.object({ role: z.literal("assistant"), content: text.nullable(), tool_calls: z.array(toolCall).optional() }),
  z.object({ role: z.literal("tool"), content: Content, tool_call_id: text }),
]);

export const HistoryEntry: z.ZodType<client.HistoryEntry> = z.object({
  position: count,
  turnId: text.nullable(),
  source: z.enum(["user", "model", "tool", "everloop", "edit", "person"]),
  message: Message,
  createdAt: time,
});

export const Event: z.ZodType<Pick<client.SessionEvent, "cursor" | "turnId" | "at"> & { type: string }> = z.looseObject(
  {
    type: text.describe("Such as text.delta or turn.finished. The other fields depend on it."),
    cursor: count,
    turnId: text,
    at: time,
  },
);

const remembered = {
  content: text,
  metadata: z.record(text, json),
  at: time,
  sessionId: text.optional(),
  turnId: text.optional(),
};

export const Memory: z.ZodType<client.MemoryEntry> = z.object({
  id: text,
  kind: z.enum(["fact", "turn"]),
  ...remembered,
  speaker: text.optional(),
  score: z.number().optional().describe("In a search: from 0 to 1, relative to the best match."),
});

export const MemoryVersion: z.ZodType<client.MemoryVersion> = z.object({
  ...remembered,
  status: z.enum(["current", "superseded", "retired"]),
  endedAt: time.optional(),
});

export const Status = z.object({
  workers: count.describe("How many workers have reported in the last 20 s."),
  assistants: z.array(z.object({ name: text, tools: z.array(text) })),
  userId: text.optional().describe("The user to whom the caller is confined."),
  tenantId: text.optional().describe("The tenant to which the caller is confined."),
});

export const Schedule: z.ZodType<client.ScheduleInfo> = z.object({
  id: text,
  cron: text,
  timeZone: text,
  assistant: text,
  text,
  sessionId: text.optional(),
  userId: text.optional(),
  tenantId: text.optional(),
  overlap: z.enum(["skip", "allow"]),
  maxDelay: z.number().optional().describe("In milliseconds."),
  reminder: z.boolean().describe("Whether a tool has set it, as a repeating reminder."),
  paused: z.boolean(),
  nextAt: time.optional(),
  lastRun: z
    .object({
      at: time,
      sessionId: text,
      turnId: text,
      status: turnStatus,
      outcome: outcome.optional(),
      error: Failure.optional(),
    })
    .optional(),
  lastSkip: z.object({ at: time, reason: z.enum(SKIP_REASONS) }).optional(),
  createdAt: time,
});

export const Subscriber: z.ZodType<client.SubscriberInfo> = z.object({
  name: text,
  events: z.array(text),
  missing: z.array(text).describe("Those of its events that no running worker has."),
  pending: count,
  failed: count.describe("Events that have used up their attempts."),
});

export const Delivery: z.ZodType<client.Delivery> = z.object({
  id: text.describe("The event's id."),
  type: text,
  sessionId: text,
  cursor: count,
  status: z.enum(["pending", "failed"]),
  failures: count,
  error: text.optional(),
  retryAt: time.optional(),
  createdAt: time,
});

export const UsageRow = z.object({
  tenant: text.nullable().optional(),
  user: text.nullable().optional().describe("Null for those who were erased."),
  assistant: text.optional(),
  model: text.optional(),
  purpose: z.enum(["turn", "summary", "memory", "strategy", "title"]).optional(),
  day: z.iso.date().optional(),
  month: text.optional(),
  promptTokens: count,
  completionTokens: count,
  totalTokens: count,
  cachedTokens: count,
  cacheWriteTokens: count,
  reasoningTokens: count,
  cost: z.number(),
}) satisfies z.ZodType<client.UsageRow & Partial<client.UsageGroup>>;
