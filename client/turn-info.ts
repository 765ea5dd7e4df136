import { parseExact } from "../conversation/exact-json.js";
import { bytesOf, type Content, callsOf, type StoredMessage, type ToolCall } from "../conversation/message.js";
import { findMessageFor, measureTurn } from "../prisma/store/former-messages.js";
import { unpackRecord } from "../prisma/store/messages.js";
import { unpackContent } from "../prisma/store/packed-content.js";
import type { Page } from "../prisma/store/page.js";
import type { Scope } from "../prisma/store/scope.js";
import { listSteps, MODEL_CALL, type StepRecord } from "../prisma/store/steps.js";
import { listTurns, type TurnRecord, type TurnStatus } from "../prisma/store/turns.js";
import type { Failure } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";
import type { Feedback, Mode, Outcome, Source } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";
import { refuseWholeRead } from "./history.js";

/** A message or a history edit, and what became of it. Times are ISO 8601. */
export interface TurnInfo {
  id: string;
  /** Its place in the session: the cursor at which its events begin. */
  sequence: number;
  kind: "message" | "edit";
  mode: Mode;
  status: TurnStatus;
  /** `null` for an edit, an invalid message, or one that an edit has removed. */
  message: Content | null;
  /** For a steer, the turn that it joined. */
  joinedTurnId?: string;
  outcome?: Outcome;
  response?: string;
  /** The pages that its reply cites, if there are any. */
  sources?: Source[];
  error?: Failure;
  usage: Usage;
  /** A rewind has taken it out of the conversation. */
  takenBack?: true;
  /** The turn that `edit` or `regenerate` put in its place. */
  replacedBy?: string;
  feedback?: Feedback;
  /** For a scheduled message. */
  dueAt?: string;
  createdAt: string;
  finishedAt?: string;
}

/** One model call or tool call. */
export interface StepInfo {
  step: number;
  kind: "model" | "tool";
  /** The model or the tool. */
  name: string;
  status: StepRecord["status"];
  attempts: number;
  callId?: string;
  /** A tool's arguments, as the model wrote them. */
  input?: Json;
  /** A model's text, or a tool's whole result. */
  content?: Content;
  usage?: Usage;
  /** The session of the delegate that this call started. */
  delegateId?: string;
  startedAt?: string;
  finishedAt?: string;
}

export async function describeTurn(scope: Scope, turn: TurnRecord): Promise<TurnInfo> {
  const { id, sequence, kind, mode, status, usage, firstPosition } = turn;
  const stored = firstPosition === null ? undefined : await findMessageFor(scope, turn, firstPosition);
  const content = stored?.message.content ?? turn.input?.content ?? null;
  return {
    id,
    sequence,
    kind,
    mode,
    status,
    message: content && (await unpackContent(scope, content)),
    joinedTurnId: turn.joinedTurnId ?? undefined,
    outcome: turn.outcome ?? undefined,
    response: turn.response ?? undefined,
    ...(turn.sources?.length && { sources: turn.sources }),
    error: turn.error ?? undefined,
    usage,
    ...(turn.takenBack !== null && { takenBack: true }),
    ...(turn.replacedBy !== null && { replacedBy: turn.replacedBy }),
    ...(turn.feedback && { feedback: turn.feedback }),
    dueAt: turn.dueAt?.toISOString(),
    createdAt: turn.createdAt.toISOString(),
    finishedAt: turn.finishedAt?.toISOString(),
  };
}

export async function describeTurns(scope: Scope, page: Page): Promise<TurnInfo[]> {
  const asWalked = <Item>(items: Item[]): Item[] => (page.after === undefined ? items.toReversed() : items);
  const turns: TurnInfo[] = [];
  let bytes = 0;
  for (const turn of asWalked(await listTurns(scope, page))) {
    if (bytes >= LIMITS.pageBytes) break;
    const info = await describeTurn(scope, turn);
    turns.push(info);
    bytes += bytesOf(info.message) + bytesOf(turn.response);
  }
  return asWalked(turns);
}

/** All of them, or with `offset` one page. */
export async function describeSteps(scope: Scope, turn: TurnRecord, offset?: number): Promise<StepInfo[]> {
  if (offset === undefined) {
    refuseWholeRead(await measureTurn(scope, turn), "The turn", "an offset that starts at 0 and counts the steps read");
  }
  const rows = await listSteps(scope, [turn.id]);
  const first = rows[offset ?? 0];
  const caller = rows.find((row) => row.step === first?.step && row.callIndex === MODEL_CALL && row !== first);
  const messageOf = async (row: StepRecord | undefined): Promise<StoredMessage | undefined> => {
    const packed = row?.messagePosition == null ? undefined : await findMessageFor(scope, turn, row.messagePosition);
    return packed && (await unpackRecord(scope, packed)).message;
  };
  const callsIn = (message: StoredMessage | undefined): ToolCall[] => (message ? callsOf(message) : []);

  const steps: StepInfo[] = [];
  let calls = callsIn(await messageOf(caller));
  let bytes = 0;
  for (const row of rows.slice(offset)) {
    if (offset !== undefined && bytes >= LIMITS.pageBytes) break;
    const message = await messageOf(row);
    if (row.callIndex === MODEL_CALL) calls = callsIn(message);
    const written = calls[row.callIndex]?.function.arguments;
    bytes += bytesOf(message?.content ?? null) + (written?.length ?? 0);
    steps.push({
      step: row.step,
      kind: row.callIndex === MODEL_CALL ? "model" : "tool",
      name: row.name,
      status: row.status,
      attempts: row.attempts,
      callId: row.callId ?? undefined,
      input: written ? (parseExact(written) as Json) : row.effect?.of && row.effect.input,
      content: message?.content ?? undefined,
      usage: row.usage ?? undefined,
      delegateId: row.delegateId ?? undefined,
      startedAt: row.startedAt?.toISOString(),
      finishedAt: row.finishedAt?.toISOString(),
    });
  }
  return steps;
}
