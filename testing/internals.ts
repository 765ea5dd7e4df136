// All that testing/ needs of the folders below it beyond their public exports.

export { compact } from "../activities/context/compact.js";
export { CALL_TOOL, SEARCH_TOOLS } from "../activities/context/tool-search.js";
export { advanceLoop } from "../activities/loop/advance-loop.js";
export { createContextCache } from "../activities/step/context-cache.js";
export { DeltaWriter } from "../activities/step/delta-writer.js";
export { noteProgress } from "../activities/step/model-attempt.js";
export { Quarantine } from "../activities/step/quarantine.js";
export type { Runtime } from "../activities/step/runtime.js";
export { createSubtotals } from "../activities/step/spending.js";
export { readTurn, TurnScope } from "../activities/step/turn-scope.js";
export { readInput } from "../activities/tools/call-input.js";
export { compensationKeyOf, idempotencyKeyOf, OpenCall } from "../activities/tools/open-call.js";
export { returnedBy } from "../activities/tools/run-generator.js";
export { runTool as runToolCall } from "../activities/tools/run-tool.js";
export { toCallResult } from "../activities/tools/tool-result.js";
export { takeModelStep } from "../activities/turn/model-step.js";
export { delegateOf } from "../assistant/as-tool.js";
export { Assistant } from "../assistant/assistant.js";
export { withCost } from "../assistant/budget.js";
export { timeoutSchema } from "../assistant/define-tool.js";
export { successorNameOf, withSuccessors } from "../assistant/handoff-tool.js";
export { memoryTargetOf } from "../assistant/memory-options.js";
export { exportLines, findCut, writeArchive } from "../client/archive.js";
export { type ArchiveItem, fromLines, type Lines } from "../client/archive-format.js";
export { Client } from "../client/client.js";
export { Link } from "../client/link.js";
export { readRecalled } from "../client/request.js";
export { secretsSchema } from "../client/secret-box.js";
export { requireTurn, SessionLink, sessionLinks } from "../client/session-link.js";
export { ensureTemporalBin } from "../client/temporal/binary.js";
export { type DevServer, isRunning, kill, launch, untilReady } from "../client/temporal/dev-server.js";
export { freePort, LOOPBACK } from "../client/temporal/ports.js";
export { timeSchema } from "../client/usage-report.js";
export { durationSchema } from "../conversation/duration.js";
export { createMemoryService } from "../memory/index.js";
export { generate } from "../models/generate.js";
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
export { changeTable, noteChange, noteEnvChanges } from "../prisma/store/changes.js";
export { cutBackTo } from "../prisma/store/cut-back.js";
export { listDueWork } from "../prisma/store/due-work.js";
export { stopTurn } from "../prisma/store/ending.js";
export { eraseSession } from "../prisma/store/erase.js";
export { listEvents } from "../prisma/store/events.js";
export { updateHandover } from "../prisma/store/handover.js";
export { BEFORE_ALL, findMessage, listMessages, type MessageRecord, messageTable } from "../prisma/store/messages.js";
export { packContent } from "../prisma/store/packed-content.js";
export { readPast } from "../prisma/store/past.js";
export { enqueue, type NewTurn, queueDue } from "../prisma/store/queue.js";
export { readSession, type Scope } from "../prisma/store/scope.js";
export { type SessionTransaction, writeNewSession, writeSession } from "../prisma/store/session-transaction.js";
export { findSession, listDelegates, rootIdOf, writeEnv } from "../prisma/store/sessions.js";
export {
  type CallResult,
  errorResult,
  findStep,
  listSteps,
  MODEL_CALL,
  packResult,
  readArguments,
  type StepPlace,
  type StepRecord,
} from "../prisma/store/steps.js";
export { findRewind } from "../prisma/store/take-back.js";
export { listTurns, TASK, type TurnRecord, turnTable } from "../prisma/store/turns.js";
export { watchOver } from "../tools/command/process-group.js";
export { loadApp } from "../worker/load-app.js";
export { type RateLimit, RateLimiter, rateLimitsSchema } from "../worker/rate-limits.js";
export { runLoopSteps } from "../workflows/loop/loop-steps.js";
export { runTurnLoop } from "../workflows/turn-loop.js";
