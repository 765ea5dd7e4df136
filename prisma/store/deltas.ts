// Streamed tokens: written in batches while a model call runs, and folded away when it ends.
import type { StepKey } from "../../protocol/decisions.js";
import type { SessionEvent } from "../../protocol/events.js";
import type { Database } from "../database.js";
import type { Queries } from "../drivers/driver.js";
import type { NewEvent } from "../records.js";
import { eventTable, insertEvents, isLeftToResponse, listEvents } from "./events.js";
import type { SessionTransaction } from "./session-transaction.js";
import { sessionTable } from "./sessions.js";
import { MODEL_CALL, type StepRecord, stepTable } from "./steps.js";

export interface Streamed {
  text: string;
  reasoning: string;
}

export interface DeltaBatch extends Omit<StepKey, "incarnation"> {
  /** The attempt. Its deltas are dropped unless it still holds the step. */
  holder: string;
  deltas: { type: keyof Streamed; text: string }[];
}

const STREAMS_PER_STATEMENT = 200;

/** Writes each stream's delta at `index`. The statements are few however many stream, since each is a round trip. */
async function writeDeltas(queries: Queries, streams: DeltaBatch[], index: number): Promise<NewEvent[]> {
  const locking = sessionTable.query<{ id: string; cursor: number }>(
    { queries },
    `UPDATE sessions SET cursor = cursor + 1 WHERE id IN (${streams.map(() => "?")}) RETURNING id, cursor`,
    streams.map(({ sessionId }) => sessionId),
  );
  // After that update, which locks the sessions: no other attempt can take a step between this look and the commit.
  const isStep = `(session_id = ? AND turn_id = ? AND step = ? AND position = ${MODEL_CALL})`;
  const looking = stepTable.query<{ holder: string | null }>(
    { queries },
    `SELECT holder FROM steps WHERE ${streams.map(() => isStep).join(" OR ")}`,
    streams.flatMap(({ sessionId, turnId, step }) => [sessionId, turnId, step]),
  );
  const [advanced, steps] = await Promise.all([locking, looking]);
  const cursors = new Map(advanced.map(({ id, cursor }) => [id, cursor]));
  const holders = new Set(steps.map(({ holder }) => holder));
  return streams.flatMap(({ sessionId, turnId, step, holder, deltas }): NewEvent[] => {
    const [cursor, delta] = [cursors.get(sessionId), deltas[index]];
    if (cursor === undefined || !delta || !holders.has(holder)) return [];
    return [{ sessionId, cursor, turnId, body: { type: `${delta.type}.delta`, step, text: delta.text } }];
  });
}

/** Writes many sessions' deltas in one transaction, so that streaming costs one disk flush however many stream. */
export async function publishDeltas(db: Database, batches: DeltaBatch[]): Promise<void> {
  const changes = await db.write(async (queries) => {
    const written: NewEvent[] = [];
    for (let start = 0; start < batches.length; start += STREAMS_PER_STATEMENT) {
      let streams = batches.slice(start, start + STREAMS_PER_STATEMENT);
      for (let index = 0; streams.length > 0; index++) {
        written.push(...(await writeDeltas(queries, streams, index)));
        streams = streams.filter(({ deltas }) => deltas.length > index + 1);
      }
    }
    await insertEvents({ queries }, written);
    const changes = written.map(({ sessionId, cursor }) => ({ sessionId, cursor, midTurnFrom: cursor - 1 }));
    await db.changes.announce(queries, changes);
    return changes;
  });
  for (const change of changes) db.changes.committed(change);
}

type DeltaEvent = Extract<SessionEvent, { type: "text.delta" | "reasoning.delta" }>;

async function listDeltas(tx: SessionTransaction, call: StepRecord): Promise<DeltaEvent[]> {
  if (call.streamFrom === null || call.streamFrom === tx.session.cursor) return [];
  const events = await listEvents(tx, { after: call.streamFrom, turnIds: [call.turnId] });
  return events.filter((event) => event.type === "text.delta" || event.type === "reasoning.delta");
}

async function deleteDeltas(tx: SessionTransaction, { sessionId, turnId, streamFrom }: StepRecord): Promise<void> {
  if (streamFrom === null) return;
  const type = ["text.delta", "reasoning.delta"];
  await eventTable.delete(tx, { sessionId, cursor: { above: streamFrom }, turnId, type });
}

/** Takes back what a model call has streamed, before it starts again or when it fails. */
export async function resetDeltas(tx: SessionTransaction, call: StepRecord): Promise<void> {
  await deleteDeltas(tx, call);
  tx.emit(call.turnId, { type: "text.reset", step: call.step });
}

function textOf(deltas: DeltaEvent[]): Streamed {
  const streamed: Streamed = { text: "", reasoning: "" };
  for (const { type, text } of deltas) streamed[type === "text.delta" ? "text" : "reasoning"] += text;
  return streamed;
}

/** Replaces each run of deltas by one row. */
async function fold(
  tx: SessionTransaction,
  call: StepRecord,
  deltas: DeltaEvent[],
  isResponse: boolean,
): Promise<void> {
  const runs: (NewEvent & { body: { text: string; ends: number[] } })[] = [];
  let offset = 0;
  for (const { type, cursor, turnId, step, text } of deltas) {
    const run = runs.at(-1);
    // Only neighbours merge: text must not move past another event that a reader may resume from.
    if (run?.body.type === type && run.cursor === cursor - 1) {
      run.cursor = cursor;
      run.body.text += text;
      run.body.ends.push(run.body.text.length);
    } else {
      const inResponseAt = isResponse && type === "text.delta" ? offset : undefined;
      runs.push({
        sessionId: tx.sessionId,
        cursor,
        turnId,
        body: { type, step, text, ends: [text.length] },
        inResponseAt,
      });
    }
    if (type === "text.delta") offset += text.length;
  }
  if (runs.length === deltas.length && !runs.some(isLeftToResponse)) return;
  await deleteDeltas(tx, call);
  await insertEvents(tx, runs);
}

/** For a call that stops here. Resolves to all that it has streamed. */
export async function foldDeltas(tx: SessionTransaction, call: StepRecord): Promise<Streamed> {
  const deltas = await listDeltas(tx, call);
  await fold(tx, call, deltas, false);
  return textOf(deltas);
}

/**
 * Makes the stream add up to exactly `final`, which may differ by an unsent batch or a hook's change. With `isResponse`,
 * this transaction must also end the turn with that text.
 */
export async function completeDeltas(
  tx: SessionTransaction,
  call: StepRecord,
  final: Streamed,
  isResponse: boolean,
): Promise<void> {
  const deltas = await listDeltas(tx, call);
  let streamed = textOf(deltas);
  if (final.text.startsWith(streamed.text) && final.reasoning.startsWith(streamed.reasoning)) {
    await fold(tx, call, deltas, isResponse);
  } else {
    await resetDeltas(tx, call);
    streamed = { text: "", reasoning: "" };
  }
  for (const type of ["reasoning", "text"] as const) {
    const text = final[type].slice(streamed[type].length);
    const inResponseAt = isResponse && type === "text" ? streamed.text.length : undefined;
    if (text) tx.emit(call.turnId, { type: `${type}.delta`, step: call.step, text }, inResponseAt);
  }
}
