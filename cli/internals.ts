// All that cli/ needs of the folders below it beyond their public exports.

export { memoryTargetOf } from "../assistant/memory-options.js";
export { Link } from "../client/link.js";
export { SessionWorkflow } from "../client/session-workflow.js";
export { resolveSettings, type Settings } from "../client/settings.js";
export { findTemporalBin } from "../client/temporal/binary.js";
export { openTemporal } from "../client/temporal/index.js";
export { refreshCopies } from "../client/temporal-schedules.js";
export { reindexMemory } from "../memory/reindex.js";
export { classifyError } from "../models/classify-error.js";
export { endpointOf } from "../models/openai/endpoint.js";
export { serverOf } from "../models/openai/route.js";
export { listModels } from "../models/openai/server-facts.js";
export { modelNameOf } from "../models/types.js";
export { copyDatabase, listBusySessions, listForeignTables } from "../prisma/copy.js";
export { type Database, openDatabase } from "../prisma/database.js";
export { MigrationNeededError } from "../prisma/drivers/migrations.js";
export { markAllStale } from "../prisma/store/schedules.js";
export { listWorkers } from "../prisma/store/workers.js";
export { importModule, loadApp } from "../worker/load-app.js";
