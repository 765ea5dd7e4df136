import { randomUUID } from "node:crypto";
import { addOwedTurns, questionBefore } from "../../memory/learning.js";
import type { Database } from "../../prisma/database.js";
import { type Claim, claimOwed, nextOwed, type OwedTurn, renewClaim } from "../../prisma/memory/owed.js";
import { dropOwnerIfEmpty, lockOrCreateOwner, lockOwner } from "../../prisma/memory/owners.js";
import { writeTables } from "../../prisma/memory/tables.js";

export interface ClaimedTurn extends OwedTurn, Claim {
  /** Earlier claims that never reported back. */
  crashes: number;
  assistantQuestion: string | undefined;
}

// After a crash, the user's memory waits this long at most.
const CLAIM_MS = 8000;
const RENEW_MS = 2000;

/** Takes the user's next owed turn, if that is still `expected` and nobody holds it. */
export function claimTurn(db: Database, expected: OwedTurn): Promise<ClaimedTurn | undefined> {
  return writeTables(db, async (tx) => {
    const owner = await lockOrCreateOwner(tx, expected.userId);
    const turn = await nextOwed(tx, expected.userId);
    if (!turn || turn.isHeld || turn.sessionId !== expected.sessionId || turn.turnId !== expected.turnId) {
      await dropOwnerIfEmpty(tx, owner);
      return undefined;
    }
    const claim = { ...turn, holder: randomUUID() };
    await claimOwed(tx, claim, CLAIM_MS);
    await addOwedTurns(tx, owner);
    return { ...claim, crashes: turn.claims, assistantQuestion: await questionBefore(tx, owner, turn) };
  });
}

function renew(db: Database, claim: ClaimedTurn): Promise<boolean> {
  return writeTables(db, async (tx) => {
    const owner = await lockOwner(tx, claim.userId);
    // Turns that wait behind a slow extraction need not wait to be found.
    if (owner) await addOwedTurns(tx, owner);
    return renewClaim(tx, claim, CLAIM_MS);
  });
}

/** Keeps the claim while `work` runs. The signal that `work` gets also aborts when the claim is lost. */
export async function holding<T>(
  db: Database,
  claim: ClaimedTurn,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const lost = new AbortController();
  const timer = setInterval(async () => {
    // A renewal that fails lets the claim lapse. That costs a second extraction, never a second write.
    const stands = await renew(db, claim).catch(() => true);
    if (!stands) lost.abort();
  }, RENEW_MS);
  try {
    return await work(AbortSignal.any([signal, lost.signal]));
  } finally {
    clearInterval(timer);
  }
}
