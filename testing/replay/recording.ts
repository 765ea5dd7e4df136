// What one stored turn was given, and what it did.
import { parseExact } from "../../conversation/exact-json.js";
import { type Content, callsOf } from "../../conversation/message.js";
import type { Json } from "../../protocol/json.js";
import {
  type CallResult,
  changeTable,
  findCut,
  findMessage,
  listSteps,
  type MessageRecord,
  MODEL_CALL,
  messageTable,
  readPast,
  readRecalled,
  requireTurn,
  type Scope,
  type SessionRecord,
  type StepRecord,
  type TurnRecord,
  turnTable,
} from "../internals.js";

export interface RecordedCall {
  step: number;
  tool: string;
  input: Json;
  result: CallResult;
  /** The length of the transcript once its step had all its results. */
  end: number;
}

/** A turn's rows, from the session or from its replay. */
export interface Played {
  turn: TurnRecord;
  modelCalls: StepRecord[];
  calls: RecordedCall[];
}

/** What a tool did to the session, when the transcript was `position` long. */
export type RecordedEffect = { position: number } & (
  | { kind: "env"; key: string; value: Json }
  | { kind: "assistant"; name: string }
  | { kind: "ending"; response: string }
);

export interface Recording extends Played {
  content: Content;
  /** `before` is how many model calls had been made when it joined. */
  steers: { id: string; content: Content; isOwn: boolean; before: number }[];
  effects: RecordedEffect[];
  /** `undefined` where that is not known. */
  recalled: string | undefined;
}

/** `undefined` if `setHistory` has removed any of its calls or results. */
export async function readPlayed(scope: Scope, turnId: string): Promise<Played | undefined> {
  const turn = await requireTurn(scope, turnId);
  const steps = await listSteps(scope, [turnId]);
  const modelCalls = steps.filter(({ callIndex }) => callIndex === MODEL_CALL);
  const messageOf = async (row: StepRecord | undefined): Promise<MessageRecord["message"] | undefined> =>
    row?.messagePosition == null ? undefined : (await findMessage(scope, row.messagePosition))?.message;
  const calls: RecordedCall[] = [];
  for (const modelCall of modelCalls) {
    const rows = steps.filter(({ step, callIndex }) => step === modelCall.step && callIndex !== MODEL_CALL);
    const caller = rows.length > 0 ? await messageOf(modelCall) : undefined;
    for (const row of rows) {
      const [written, answer] = [caller && callsOf(caller)[row.callIndex], await messageOf(row)];
      if (!written || !answer) return undefined;
      calls.push({
        step: row.step,
        tool: row.name,
        input: parseExact(written.function.arguments || "{}") as Json,
        result: { content: answer.content ?? "", isError: row.status !== "done" },
        end: (modelCall.messagePosition ?? 0) + rows.length + 1,
      });
    }
  }
  return { turn, modelCalls, calls };
}

async function readSteers(scope: Scope, { turn, modelCalls }: Played): Promise<Recording["steers"]> {
  const where = { sessionId: scope.sessionId, status: "joined", joinedTurnId: turn.id } as const;
  const joined = await turnTable.pick(scope, ["id", "firstPosition", "dueAt"], where, "ORDER BY first_position");
  const steers: Recording["steers"] = [];
  for (const { id, firstPosition, dueAt } of joined) {
    const record = await findMessage(scope, firstPosition as number);
    if (!record?.message.content || record.withheld === "all") continue;
    const before = modelCalls.filter(({ messagePosition }) => (messagePosition ?? Infinity) < record.position).length;
    steers.push({ id, content: record.message.content, isOwn: dueAt !== null, before });
  }
  return steers;
}

/** A change's row says when a part was first changed, and the state after the turn says to what. */
async function readChanges(scope: Scope, session: SessionRecord, turnId: string): Promise<RecordedEffect[]> {
  const where = { sessionId: scope.sessionId, turnId };
  const changes = await changeTable.pick(scope, ["kind", "name", "position"], { ...where, kind: ["env", "assistant"] });
  if (changes.length === 0) return [];
  const { env, fields } = await readPast(scope, session, await findCut(scope, session, turnId));
  return changes.map(({ kind, name, position }) =>
    kind === "env"
      ? { position, kind, key: name, value: env[name] ?? null }
      : { position, kind: "assistant", name: fields.assistant },
  );
}

/** After `ctx.endTurn`, a reply that no model wrote follows the last results, unless it was empty. */
async function readEnding(scope: Scope, { turn, calls, modelCalls }: Played): Promise<RecordedEffect[]> {
  const last = calls.at(-1);
  if (!last || turn.outcome !== "completed" || modelCalls.at(-1)?.step !== last.step) return [];
  const where = { sessionId: scope.sessionId, turnId: turn.id, position: last.end, role: "assistant" };
  const isSaid = (await messageTable.count(scope, where)) > 0;
  const said = isSaid ? (await findMessage(scope, last.end))?.message.content : "";
  return [{ position: last.end, kind: "ending", response: typeof said === "string" ? said : "" }];
}

/** Resolves to the reason if the turn cannot be replayed. */
export async function readRecording(scope: Scope, session: SessionRecord, turnId: string): Promise<Recording | string> {
  const played = await readPlayed(scope, turnId);
  if (played && played.turn.takenBack !== null) return "it has been taken back";
  const opening = played && (await findMessage(scope, played.turn.firstPosition as number));
  if (!played || !opening?.message.content) return "setHistory has removed some of its messages";
  return {
    ...played,
    content: opening.message.content,
    steers: await readSteers(scope, played),
    effects: [...(await readChanges(scope, session, turnId)), ...(await readEnding(scope, played))],
    recalled: await readRecalled(scope, session.userId, played.modelCalls),
  };
}
