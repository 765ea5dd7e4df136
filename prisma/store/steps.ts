import type { Content, ToolCall } from "../../conversation/message.js";
import type { Json } from "../../protocol/json.js";
import type { Usage } from "../../protocol/usage.js";
import type { Step as Row } from "../generated/sqlite/client.js";
import { previewContent } from "./events.js";
import { insertMessages, messageTable } from "./messages.js";
import { type PackedContent, packContent } from "./packed-content.js";
import type { RequestRecord } from "./requests.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { Table } from "./table.js";

/** The `callIndex` of a step's model call. Its tool calls count from 0. */
export const MODEL_CALL = -1;

/** What a rewind must know of a tool call that has begun. Calls of 0.1.0 have none. */
export interface Effect {
  /** The tool has no side effects, or said that it failed. */
  none?: true;
  /** Set for a tool that has `compensate`: the assistant that it belongs to. */
  assistant?: string;
  /** What ran. Without it, that is what the model wrote. */
  input?: Json;
  /** The result was text, even if it reads as JSON. */
  isText?: true;
  /** A note of Everloop's is the result's first line. */
  isNoted?: true;
  /** In the row that undoes a call: that call. Without a `resultPosition` it cannot be undone. */
  of?: {
    sessionId: string;
    key: string;
    turnId: string;
    resultPosition: number | null;
    isUncertain: boolean;
    /** Its input has not been through the tool's schema. */
    isAsWritten: boolean;
  };
  /** In such a row: why `compensate` failed. */
  error?: string;
}

export interface StepRecord extends Omit<Row, "status" | "usage" | "unscreened" | "checkpoint" | "effect" | "request"> {
  effect: Effect | null;
  request: RequestRecord | null;
  status: "open" | "waiting" | "done" | "failed";
  usage: Usage | null;
  unscreened: CallResult | null;
  /** Numbered from 1. The value is kept as text, so that it comes back exactly. */
  checkpoint: { number: number; json: string } | null;
}

export type StepPlace = Pick<StepRecord, "turnId" | "step" | "callIndex">;

export const stepTable = new Table<StepRecord, Row>(
  "steps",
  ["usage", "unscreened", "checkpoint", "effect", "request"],
  {
    callIndex: "position",
  },
);

export function isSettled(step: StepRecord): boolean {
  return step.status === "done" || step.status === "failed";
}

export function newStep(fields: Pick<StepRecord, "sessionId" | "name"> & StepPlace & Partial<StepRecord>): StepRecord {
  return {
    status: "open",
    messagePosition: null,
    callId: null,
    attempts: 0,
    failures: 0,
    crashes: 0,
    holder: null,
    streamFrom: null,
    usage: null,
    delegateId: null,
    unscreened: null,
    checkpoint: null,
    effect: null,
    request: null,
    startedAt: null,
    finishedAt: null,
    ...fields,
  };
}

export async function insertSteps(scope: Scope, steps: StepRecord[]): Promise<void> {
  await stepTable.insert(scope, steps);
}

export async function findStep(scope: Scope, { turnId, step, callIndex }: StepPlace): Promise<StepRecord | undefined> {
  return (await stepTable.select(scope, { sessionId: scope.sessionId, turnId, step, callIndex }))[0];
}

/** A tool call's arguments, as the model wrote them. */
export async function readArguments(scope: Scope, { turnId, step, callIndex }: StepPlace): Promise<string> {
  // Results stand right after the message that made the calls.
  const sql = `SELECT m.tool_calls FROM steps s
    JOIN messages m ON m.session_id = s.session_id AND m.position = s.message_position - s.position - 1
    WHERE s.session_id = ? AND s.turn_id = ? AND s.step = ? AND s.position = ?`;
  const [caller] = await messageTable.query(scope, sql, [scope.sessionId, turnId, step, callIndex]);
  const calls: ToolCall[] = JSON.parse(caller?.toolCalls ?? "[]");
  return calls[callIndex]?.function.arguments || "{}";
}

/** Changes the row, and `record` with it. */
export async function updateStep(scope: Scope, record: StepRecord, changes: Partial<StepRecord>): Promise<void> {
  const { sessionId, turnId, step, callIndex } = Object.assign(record, changes);
  await stepTable.update(scope, { sessionId, turnId, step, callIndex }, changes);
}

export function deleteStep(scope: Scope, { turnId, step, callIndex }: StepPlace): Promise<void> {
  return stepTable.delete(scope, { sessionId: scope.sessionId, turnId, step, callIndex });
}

export function listSteps(scope: Scope, turnIds: string[]): Promise<StepRecord[]> {
  return stepTable.select(scope, { sessionId: scope.sessionId, turnId: turnIds }, "ORDER BY turn_id, step, position");
}

/** The tool calls of one step that have no result yet. */
export function listOpenCalls(scope: Scope, turnId: string, step: number): Promise<StepRecord[]> {
  const { sessionId } = scope;
  return stepTable.select(
    scope,
    { sessionId, turnId, step, status: ["open", "waiting"] },
    "AND position >= 0 ORDER BY position",
  );
}

/** Where the results of `tools` stand that succeeded and that the model may see, up to and with `upTo`. Newest first. */
export function listResultsOf(
  scope: Scope,
  tools: string[],
  upTo: number,
  limit: number,
): Promise<{ name: string; messagePosition: number }[]> {
  const sql = `SELECT s.name, s.message_position FROM steps s
    JOIN messages m ON m.session_id = s.session_id AND m.position = s.message_position AND m.turn_id = s.turn_id
    WHERE s.session_id = ? AND s.name IN (${tools.map(() => "?")}) AND s.status = 'done' AND s.message_position <= ?
    AND m.role = 'tool' AND m.withheld IS NULL ORDER BY s.message_position DESC LIMIT ${limit}`;
  return stepTable.query(scope, sql, [scope.sessionId, ...tools, upTo]);
}

export interface CallResult {
  content: Content;
  isError: boolean;
}

export type PackedResult = Omit<CallResult, "content"> & { content: PackedContent };

export function packResult(result: PackedResult): PackedResult {
  return { ...result, content: packContent(result.content) };
}

export function errorResult(text: string): CallResult {
  return { content: `Error: ${text}`, isError: true };
}

export function callRefOf(call: StepRecord): { step: number; callId: string; tool: string } {
  return { step: call.step, callId: call.callId ?? "", tool: call.name };
}

/** Gives a tool call its one result, in the place that was kept for it. */
export async function settleCall(tx: SessionTransaction, call: StepRecord, result: PackedResult): Promise<void> {
  const { content, isError } = result;
  const ref = callRefOf(call);
  const finishedAt = new Date();
  await updateStep(tx, call, {
    status: isError ? "failed" : "done",
    holder: null,
    unscreened: null,
    checkpoint: null,
    finishedAt,
    effect: call.effect,
  });
  await insertMessages(tx, [
    {
      position: call.messagePosition ?? tx.reserve(1),
      turnId: call.turnId,
      source: "tool",
      message: { role: "tool", tool_call_id: ref.callId, content },
    },
  ]);
  tx.emit(call.turnId, {
    type: "tool.finished",
    ...ref,
    result: await previewContent(tx, content),
    isError,
    durationMs: finishedAt.getTime() - (call.startedAt ?? finishedAt).getTime(),
  });
}
