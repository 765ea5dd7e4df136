import type { Database } from "../database.js";

export interface WorkerInfo {
  id: string;
  taskQueue: string;
  /** The names of each assistant's tools. */
  assistants: Record<string, string[]>;
  seenAt: Date;
}

export const WORKER_REPORT_MS = 5000;
/** Long enough to bridge a restart, since a step is passed on only to a worker that counts as running. */
const SILENCE_MS = 20_000;
const FORGET_MS = 24 * 3600_000;

export async function reportWorker(db: Database, worker: Omit<WorkerInfo, "seenAt">): Promise<void> {
  const row = { ...worker, assistants: JSON.stringify(worker.assistants), seenAt: new Date() };
  await db.write((tx) => tx.worker.upsert({ where: { id: row.id }, create: row, update: row }));
}

/** Removes this worker, and those that were killed long ago. */
export async function removeWorker(db: Database, id: string): Promise<void> {
  const longAgo = new Date(Date.now() - FORGET_MS);
  await db.write((tx) => tx.worker.deleteMany({ where: { OR: [{ id }, { seenAt: { lt: longAgo } }] } }));
}

const recently = (): { gt: Date } => ({ gt: new Date(Date.now() - SILENCE_MS) });

/** On every task queue. */
export function countWorkers(db: Database): Promise<number> {
  return db.read((reader) => reader.worker.count({ where: { seenAt: recently() } }));
}

export async function listWorkers(db: Database, taskQueue: string): Promise<WorkerInfo[]> {
  const where = { taskQueue, seenAt: recently() };
  const rows = await db.read((reader) => reader.worker.findMany({ where, orderBy: { id: "asc" } }));
  return rows.map((row) => ({ ...row, assistants: JSON.parse(row.assistants) }));
}
