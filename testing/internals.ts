// All that testing/ needs of the folders below it beyond their public exports.

export { compensationKeyOf, idempotencyKeyOf } from "../activities/tools/open-call.js";
export { returnedBy } from "../activities/tools/run-generator.js";
export { delegateOf } from "../assistant/as-tool.js";
export { withSuccessors } from "../assistant/handoff-tool.js";
export { Client } from "../client/client.js";
export { Link } from "../client/link.js";
export { ensureTemporalBin } from "../client/temporal/binary.js";
export { type DevServer, isRunning, kill, launch, untilReady } from "../client/temporal/dev-server.js";
export { freePort, LOOPBACK } from "../client/temporal/ports.js";
export { durationSchema } from "../conversation/duration.js";
export { createMemoryService } from "../memory/index.js";
export { isRecord, parseJson } from "../models/loose-json.js";
export { TOOL_IMAGES_HEADING } from "../models/transcript.js";
export {
  type GenerationRequest,
  type ModelTarget,
  modelNameOf,
  type ProviderOptions,
  type ToolSpec,
} from "../models/types.js";
export {
  addToLedger,
  createLedger,
  dropSchema,
  type LedgerEntry,
  listTablesHolding,
  readLedger,
} from "../prisma/crash-ledger.js";
export type { Database } from "../prisma/database.js";
export { openDatabase } from "../prisma/database.js";
export type { SessionRecord } from "../prisma/records.js";
export { type SqlTransaction, sqlOn, userSqlOn } from "../prisma/sql.js";
export { isBackgroundResult } from "../prisma/store/background.js";
export { listDueWork } from "../prisma/store/due-work.js";
export { listEvents } from "../prisma/store/events.js";
export { BEFORE_ALL, listMessages, type MessageRecord } from "../prisma/store/messages.js";
export { readSession, type Scope } from "../prisma/store/scope.js";
export { findSession, listDelegates, rootIdOf } from "../prisma/store/sessions.js";
export { listSteps, MODEL_CALL, type StepPlace, type StepRecord } from "../prisma/store/steps.js";
export { listTurns, TASK, type TurnRecord } from "../prisma/store/turns.js";
export { watchOver } from "../tools/command/process-group.js";
export { loadApp } from "../worker/load-app.js";
