import type { MemoryService } from "../memory/index.js";
import type { Database } from "../prisma/database.js";
import type { Assistant } from "./assistant.js";
import type { LiveContexts } from "./context/live-contexts.js";
import type { DeltaWriter } from "./turn/delta-writer.js";

/** What a worker's activities share. */
export interface Runtime {
  readonly db: Database;
  readonly memory: MemoryService;
  readonly assistants: ReadonlyMap<string, Assistant>;
  readonly workerId: string;
  readonly taskQueue: string;
  readonly contexts: LiveContexts;
  readonly deltas: DeltaWriter;
  /** Users for whom this worker has recorded a memory update that it has not seen done. */
  readonly memoryDebtors: Set<string>;
  /** Aborts when the worker stops and can wait no longer. */
  readonly stopped: AbortSignal;
}
