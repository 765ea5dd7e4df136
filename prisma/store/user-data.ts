// What is kept of a user outside their sessions.
import type { Database } from "../database.js";
import type { Task } from "../generated/sqlite/client.js";
import { unnameUser } from "../ledger/entries.js";
import { Table } from "./table.js";

const taskTable = new Table<Task>("tasks");
const versionTable = new Table<{ id: string }>("memory_versions");

export function listTasksOf(db: Database, userId: string): Promise<Task[]> {
  return db.read((queries) => taskTable.select({ queries }, { userId }, "ORDER BY sequence, id"));
}

/** The ids of the entries that have earlier versions. Those of retired facts are in no other list. */
export async function listRevisedMemories(db: Database, userId: string): Promise<string[]> {
  const sql =
    "SELECT DISTINCT id FROM memory_versions WHERE owner = (SELECT number FROM memory_owners WHERE user_id = ?) ORDER BY id";
  return (await db.read((queries) => versionTable.query({ queries }, sql, [userId]))).map(({ id }) => id);
}

export function forgetUser(db: Database, userId: string): Promise<void> {
  return db.write(async (queries) => {
    await taskTable.delete({ queries }, { userId });
    await unnameUser({ queries }, userId);
  });
}
