import type { Client } from "@temporalio/client";
import type { WorkflowAccess } from "../../client/ownership.js";
import type { Database } from "../../prisma/database.js";

/** Reaches workflows through a worker's own client, until `signal` aborts. */
export function accessThrough(db: Database, client: Client, taskQueue: string, signal: AbortSignal): WorkflowAccess {
  const temporal: WorkflowAccess["temporal"] = async () => ({
    namespace: client.options.namespace,
    call: (work) => client.withAbortSignal(signal, () => work(client)),
  });
  return { db, temporal, settings: { taskQueue } };
}
