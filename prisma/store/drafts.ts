// A large fork or import is written in many short transactions, under an id that no session can have.

import { randomId } from "../../conversation/ids.js";
import { EverloopError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Database } from "../database.js";
import type { Draft } from "../generated/sqlite/client.js";
import { holdTable, releaseBlobs } from "./blobs.js";
import { changeTable } from "./changes.js";
import { fileTable } from "./file-versions.js";
import { messageTable } from "./messages.js";
import type { Scope } from "./scope.js";
import { stepTable } from "./steps.js";
import { Table } from "./table.js";
import { turnTable } from "./turns.js";

const draftTable = new Table<Draft>("everloop_drafts");
const DRAFTED_TABLES = [messageTable, turnTable, stepTable, changeTable, fileTable];

export async function startDraft(db: Database): Promise<string> {
  // A session's id never starts with a space.
  const id = ` draft ${randomId()}`;
  await db.write((queries) => draftTable.insert({ queries }, [{ id, updatedAt: db.now() }]));
  return id;
}

/** Locks the draft, and shows that its writer is alive. */
export async function touchDraft(tx: Scope, id: string, now: Date): Promise<void> {
  if ((await draftTable.update(tx, { id }, { updatedAt: now }, "RETURNING id")).length > 0) return;
  const message = `The import got nothing for ${LIMITS.draftIdleMs / 60_000} minutes, and was given up. Start it again.`;
  throw new EverloopError("INVALID_HISTORY", message);
}

/** Gives the rows of a draft that `tx` has touched to its session. */
export async function adoptDraft(tx: Scope, id: string): Promise<void> {
  for (const table of [...DRAFTED_TABLES, holdTable])
    await table.update(tx, { sessionId: id }, { sessionId: tx.sessionId });
  await draftTable.delete(tx, { id });
}

export function discardDraft(db: Database, sessionId: string): Promise<void> {
  return db.write(async (queries) => {
    const tx = { queries, dialect: db.dialect, sessionId };
    await draftTable.delete(tx, { id: sessionId });
    for (const table of DRAFTED_TABLES) await table.delete(tx, { sessionId });
    await releaseBlobs(tx);
  });
}

/** Removes what a process that died in a fork or an import left behind. */
export async function discardAbandonedDrafts(db: Database): Promise<void> {
  const updatedAt = { below: new Date(db.now().getTime() - LIMITS.draftIdleMs) };
  for (const { id } of await db.read((queries) => draftTable.select({ queries }, { updatedAt }))) {
    await discardDraft(db, id);
  }
}
