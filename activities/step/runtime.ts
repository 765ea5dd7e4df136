import type { Assistant } from "../../assistant/assistant.js";
import type { MemoryService } from "../../memory/index.js";
import type { Generation, GenerationRequest } from "../../models/types.js";
import type { Database } from "../../prisma/database.js";
import type { SessionRecord } from "../../prisma/records.js";
import type { StepRecord } from "../../prisma/store/steps.js";
import type { TurnRecord } from "../../prisma/store/turns.js";
import type { Json } from "../../protocol/json.js";
import type { ContextCache } from "./context-cache.js";
import type { DeltaWriter } from "./delta-writer.js";
import type { Quarantine } from "./quarantine.js";
import type { Subtotals } from "./spending.js";

/** For whom a call is made. A memory update has no turn, and only a delegate has a parent. */
export interface Origin {
  readonly session: SessionRecord;
  readonly turn?: TurnRecord;
  readonly parent?: Origin;
}

export interface ToolRun {
  origin: Origin;
  step: StepRecord;
  attempt: number;
  input: Json;
}

/** What a worker's activities share. */
export interface Runtime {
  readonly db: Database;
  readonly memory: MemoryService;
  readonly assistants: ReadonlyMap<string, Assistant>;
  readonly workerId: string;
  readonly taskQueue: string;
  /** The attempts that run here now, for the worker's lease. */
  readonly activities: Set<{ key: string }>;
  readonly contexts: ContextCache;
  readonly subtotals: Subtotals;
  readonly deltas: DeltaWriter;
  readonly quarantine: Quarantine;
  /** How many activities this worker runs at once. */
  readonly slots: number;
  readonly hookTimeoutMs: number;
  /** Users for whom this worker has recorded a memory update that it has not seen done. */
  readonly usersOwedMemoryUpdate: Set<string>;
  /** Aborts when the worker stops and can wait no longer. */
  readonly stopped: AbortSignal;
  /** @throws EverloopError `INVALID_SETTINGS` when this worker lacks their key */
  openSecrets(sealed: string[] | undefined): Record<string, string>;
  /** Writes to the worker's log. */
  warn(event: string, fields: Record<string, unknown>): void;
  /** Starts a schedule's run, if one is due. */
  runSchedule(id: string): Promise<void>;
  /** Every model call goes through here, to be rate-limited and observed. */
  generate(origin: Origin, request: GenerationRequest): Promise<Generation>;
  /** Every run of a tool's code goes through here, to be observed. */
  runTool(run: ToolRun, work: () => Promise<unknown>): Promise<unknown>;
}
