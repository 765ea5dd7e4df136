import { setTimeout as delay } from "node:timers/promises";
import type { Note } from "./notes.js";
import type { Fault } from "./report.js";
import type { Stage } from "./stage.js";
import type { WorkerProcess } from "./worker-process.js";

// Long enough for a reply's first words to reach the readers, who must then be told to drop them.
const STREAM_MS = 200;

/** Brings a fault on a worker that waits at a boundary. */
export async function strike(stage: Stage, worker: WorkerProcess, fault: Fault, note: Note): Promise<void> {
  if (note.phase === "during" && note.work.kind === "model") await delay(STREAM_MS);
  const { db } = stage.link;
  if (fault === "freeze") {
    // SQLite has one write lock, and a worker that froze with it would stop all others until it woke.
    return db.dialect === "sqlite" ? db.write(async () => worker.freeze()) : worker.freeze();
  }
  await worker.end();
  if (fault === "terminate") {
    const temporal = await stage.link.temporal();
    await temporal.call((client) => client.workflow.getHandle(note.attempt.workflowId).terminate());
  }
  if (fault === "restartTemporal" || fault === "loseTemporal") {
    await stage.temporal.kill();
    if (fault === "loseTemporal") stage.temporal.deleteData();
    await stage.temporal.start();
  }
}
