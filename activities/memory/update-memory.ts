import { setTimeout as delay } from "node:timers/promises";
import type { MemoryService } from "../../memory/index.js";
import { applyChanges, type FactChange } from "../../memory/learning.js";
import type { Database } from "../../prisma/database.js";
import { isDatabaseOutage } from "../../prisma/drivers/database-errors.js";
import type { Queries } from "../../prisma/drivers/driver.js";
import { dropOwed, finishClaim, nextOwed, releaseClaim } from "../../prisma/memory/owed.js";
import { dropOwnerIfEmpty, lockOrCreateOwner } from "../../prisma/memory/owners.js";
import { readTables, tablesOn, writeTables } from "../../prisma/memory/tables.js";
import { EverloopError, type Failure, messageOf } from "../../protocol/errors.js";
import type { EventBody } from "../../protocol/events.js";
import { type ClaimedTurn, claimTurn, holding } from "./claim.js";
import { Extraction, type MemoryConfig } from "./extract-facts.js";

export type MemoryEvent = Extract<EventBody, { type: "memory.updated" | "memory.failed" }>;

export interface Settlement {
  db: Database;
  service: MemoryService;
  userId: string;
  signal: AbortSignal;
  /** `undefined` when the session is gone or its assistant has no memory. */
  configFor(sessionId: string): Promise<MemoryConfig | undefined>;
  /** Runs `write` in one transaction with the event, unless the session is gone. What `write` throws undoes both. */
  report(sessionId: string, turnId: string, event: MemoryEvent, write: (tx: Queries) => Promise<void>): Promise<void>;
}

const POLL_MS = 100;
const MAX_CRASHES = 10;
const CRASHED: Failure = {
  code: "INTERNAL",
  message: `Workers died ${MAX_CRASHES} times while extracting facts from this turn, so it was given up. See their logs.`,
};

/** The memory changed under an extraction, whose result therefore no longer holds. */
class Overtaken extends Error {}

async function learnFrom(
  { service, userId }: Settlement,
  turn: ClaimedTurn,
  config: MemoryConfig,
  signal: AbortSignal,
): Promise<{ event: MemoryEvent; changes: FactChange[] }> {
  const extraction = new Extraction(service.forUser(userId), turn, turn.assistantQuestion, config, signal);
  const failed = (error: Failure): { event: MemoryEvent; changes: [] } => ({
    event: { type: "memory.failed", error, usage: extraction.usage },
    changes: [],
  });
  if (turn.crashes >= MAX_CRASHES) return failed(CRASHED);
  try {
    const extracts = config.options.extract !== false && turn.userText.trim() !== "";
    const { changes, dropped } = extracts ? await extraction.findChanges() : { changes: [], dropped: 0 };
    const count = (...actions: FactChange["action"][]): number =>
      changes.filter(({ action }) => actions.includes(action)).length;
    const counts = { added: count("add"), updated: count("update"), retired: count("retire", "forget") };
    return { event: { type: "memory.updated", ...counts, dropped, usage: extraction.usage }, changes };
  } catch (error) {
    if (signal.aborted) throw new Overtaken();
    if (isDatabaseOutage(error)) throw error;
    return failed({ code: error instanceof EverloopError ? error.code : "INTERNAL", message: messageOf(error) });
  }
}

async function settleTurn(settlement: Settlement, turn: ClaimedTurn, config: MemoryConfig): Promise<void> {
  const { db, userId, signal, report } = settlement;
  const { event, changes } = await holding(db, turn, signal, (held) => learnFrom(settlement, turn, config, held));
  let written = false;
  await report(turn.sessionId, turn.turnId, event, async (queries) => {
    const tx = tablesOn(queries, db.dialect);
    const owner = await lockOrCreateOwner(tx, userId);
    if (!(await finishClaim(tx, turn)) || !(await applyChanges(tx, owner, turn, changes))) throw new Overtaken();
    if (owner.entries === 0) await dropOwnerIfEmpty(tx, owner);
    written = true;
  });
  if (!written) await writeTables(db, (tx) => finishClaim(tx, turn));
}

/**
 * Works off the user's owed turns, in order. Any number of workers may call this at once: one holds the claim on the
 * oldest turn, and its facts commit together with the end of that claim, so they are written exactly once.
 */
export async function settleOwedMemory(settlement: Settlement): Promise<void> {
  const { db, service, userId, signal, configFor } = settlement;
  for (;;) {
    signal.throwIfAborted();
    const next = await readTables(db, (tables) => nextOwed(tables, userId));
    if (!next) return service.embedBacklog(userId);
    if (next.isHeld) {
      await delay(POLL_MS);
      continue;
    }
    const config = await configFor(next.sessionId);
    if (!config) {
      await writeTables(db, (tx) => dropOwed(tx, next));
      continue;
    }
    const turn = await claimTurn(db, next);
    if (!turn) continue;
    try {
      await settleTurn(settlement, turn, config);
    } catch (error) {
      // Any other error keeps the claim, which then counts as a crash: a fault that repeats cannot block for ever.
      if (error instanceof Overtaken || isDatabaseOutage(error)) await writeTables(db, (tx) => releaseClaim(tx, turn));
      if (!(error instanceof Overtaken)) throw error;
    }
  }
}
