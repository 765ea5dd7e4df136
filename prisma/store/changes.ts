// What each part of a session's state was before a turn changed it. `readPast` works back from these.

import { cleanJson } from "../../conversation/text.js";
import type { Change as Row } from "../generated/sqlite/client.js";
import type { SessionRecord } from "../records.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { envTable } from "./sessions.js";
import { Table } from "./table.js";

export const CHANGE_KINDS = ["env", "summary", "loop", "assistant", "reminder", "title"] as const;

export interface ChangeRecord extends Row {
  kind: (typeof CHANGE_KINDS)[number];
}

export type Part = Pick<ChangeRecord, "kind" | "name">;

export const changeTable = new Table<ChangeRecord>("everloop_changes");

/** The parts that are fields of the session's row. */
const FIELDS = {
  summary: ({ summary, summarizedUpTo }) => ({ summary, summarizedUpTo }),
  loop: ({ loop }) => ({ loop }),
  assistant: ({ assistant, handover }) => ({ assistant, handover }),
  // Only a title that a model made is noted, and that replaces none.
  title: () => ({ title: null }),
} satisfies Record<string, (session: SessionRecord) => Partial<SessionRecord>>;

async function note(
  tx: SessionTransaction,
  turnId: string | null,
  part: Part,
  readEarlier: () => Promise<string | null> | string | null,
): Promise<void> {
  const where = { sessionId: tx.sessionId, ...part };
  const [last] = await changeTable.pick(tx, ["number", "turnId"], where, "ORDER BY number DESC LIMIT 1");
  if (turnId !== null && last?.turnId === turnId) return;
  const number = (last?.number ?? 0) + 1;
  await changeTable.insert(tx, [
    { ...where, number, turnId, position: tx.session.nextPosition, earlier: await readEarlier() },
  ]);
}

/** Call it before the turn changes those fields. */
export function noteChange(tx: SessionTransaction, turnId: string | null, kind: keyof typeof FIELDS): Promise<void> {
  return note(tx, turnId, { kind, name: "" }, () => cleanJson(FIELDS[kind](tx.session)));
}

export async function noteEnvChanges(tx: SessionTransaction, turnId: string, keys: Iterable<string>): Promise<void> {
  for (const key of keys) {
    await note(tx, turnId, { kind: "env", name: key }, async () => {
      return (await envTable.pick(tx, ["value"], { sessionId: tx.sessionId, key }))[0]?.value ?? null;
    });
  }
}

/** A single reminder keeps its row, and one that repeats does not. */
export function noteUnscheduled(tx: SessionTransaction, turnId: string, id: string, repeating?: object): Promise<void> {
  return note(tx, turnId, { kind: "reminder", name: id }, () => (repeating ? cleanJson(repeating) : null));
}

/** For what the application has set itself, which no rewind takes back. */
export function forgetChanges(scope: Scope, kind: Part["kind"], names?: string[]): Promise<void> {
  return changeTable.delete(scope, { sessionId: scope.sessionId, kind, name: names });
}

export async function readEarlier(scope: Scope, { kind, name }: Part, number: number): Promise<string | null> {
  const [row] = await changeTable.pick(scope, ["earlier"], { sessionId: scope.sessionId, kind, name, number });
  return row?.earlier ?? null;
}
