// How answers reach a custom loop's journal.

import type { SessionRecord } from "../../prisma/records.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import type { TurnRecord } from "../../prisma/store/turns.js";
import type { JournalEntry } from "../../protocol/decisions.js";
import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Loop } from "../../workflows/loop/define-loop.js";

/** Whether the turn's next move is the loop's. */
export function isInLoop({ loop }: SessionRecord, turn: TurnRecord): boolean {
  return loop?.status === "running" && loop.turnId === turn.id;
}

/** What a loop is given passes through Temporal, whose payloads are limited. */
function refuseOver(limit: number, value: unknown, what: string, remedy: string): void {
  if (Buffer.byteLength(JSON.stringify(value)) <= limit) return;
  throw new EverloopError("TOO_LARGE", `${what} is over the ${limit / 1024} KB that a custom loop takes. ${remedy}.`);
}

/** Records what the loop's current `ctx` call returns, and lets the loop run on. */
export function answerLoop(tx: SessionTransaction, turnId: string, type: JournalEntry["type"], value: Json): void {
  const { loop } = tx.session;
  if (!loop) return;
  const journal = [...loop.journal, { type, value }];
  refuseOver(LIMITS.loopValueBytes, value, `The answer to ${type}`, "Make it shorter");
  refuseOver(LIMITS.loopJournalBytes, journal, "What ctx returned in one step", "Return a state more often");
  tx.update({ loop: { ...loop, turnId, status: "running", journal } });
}

/** A message answers a waiting loop, resumes one whose turn broke off, or else starts it. */
export function enterLoop(tx: SessionTransaction, { name }: Loop, turnId: string, message: string): void {
  const loop = tx.session.loop?.name === name ? tx.session.loop : undefined;
  if (loop?.status === "waiting") {
    answerLoop(tx, turnId, "ask", message);
    return;
  }
  refuseOver(LIMITS.loopValueBytes, message, "The message", "Make it shorter");
  const saved = loop?.status === "running" || loop?.status === "answering" ? loop : { step: 0, message };
  tx.update({ loop: { ...saved, name, turnId, status: "running", journal: [] } });
}
