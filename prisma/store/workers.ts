import type { Database } from "../database.js";
import type { Worker as Row } from "../generated/sqlite/client.js";
import { Table } from "./table.js";

export interface WorkerInfo {
  id: string;
  taskQueue: string;
  /** The names of each assistant's tools. */
  assistants: Record<string, string[]>;
  seenAt: Date;
}

const workerTable = new Table<WorkerInfo, Row>("workers", ["assistants"]);

export const WORKER_REPORT_MS = 5000;
/** Long enough to bridge a restart, since a step is passed on only to a worker that counts as running. */
export const SILENCE_MS = 20_000;
const FORGET_MS = 24 * 3600_000;

const ago = (db: Database, ms: number): Date => new Date(db.now().getTime() - ms);

export function reportWorker(db: Database, worker: Omit<WorkerInfo, "seenAt">): Promise<void> {
  return db.write((queries) => workerTable.upsert({ queries }, [{ ...worker, seenAt: db.now() }], ["id"]));
}

/** Removes this worker, and those that were killed long ago. */
export function removeWorker(db: Database, id: string): Promise<void> {
  return db.write(async (queries) => {
    await workerTable.delete({ queries }, { id });
    await workerTable.delete({ queries }, { seenAt: { below: ago(db, FORGET_MS) } });
  });
}

/** On every task queue. */
export function countWorkers(db: Database): Promise<number> {
  return db.read((queries) => workerTable.count({ queries }, { seenAt: { above: ago(db, SILENCE_MS) } }));
}

/** On one task queue, or on all. */
export function listWorkers(db: Database, taskQueue?: string): Promise<WorkerInfo[]> {
  return db.read((queries) =>
    workerTable.select({ queries }, { taskQueue, seenAt: { above: ago(db, SILENCE_MS) } }, "ORDER BY id"),
  );
}

export function hasAssistant(worker: WorkerInfo, names: string[]): boolean {
  return names.some((name) => Object.hasOwn(worker.assistants, name));
}
