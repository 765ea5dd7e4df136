import { EverloopError } from "../protocol/errors.js";
import type { Database } from "./database.js";
import type { Queries } from "./drivers/driver.js";
import type { Prisma } from "./generated/sqlite/client.js";
import { sqlOn } from "./sql.js";
import { countWorkers } from "./store/workers.js";

type Model = Uncapitalize<Exclude<Prisma.ModelName, "Worker" | "Lease" | "Deployment" | "Reservation">>;
type Row = Record<string, unknown>;

/** What every model's queries have in common. */
interface Table {
  count(): Promise<number>;
  findMany(query: { where?: object; orderBy: object[]; take: number }): Promise<Row[]>;
  createMany(query: { data: Row[] }): Promise<unknown>;
  deleteMany(): Promise<unknown>;
}

/** Each model's primary key. Sessions come last, so that a copy that was cut short shows none without its rows. */
const KEYS: Record<Model, string[]> = {
  memoryOwner: ["userId"],
  memoryEntry: ["key"],
  memoryVersion: ["key"],
  memorySignature: ["key"],
  memoryVector: ["key"],
  owedMemory: ["sessionId", "turnId"],
  rename: ["formerName"],
  task: ["userId", "id"],
  blob: ["digest"],
  blobChunk: ["digest", "number"],
  blobHold: ["sessionId", "kind", "name", "digest"],
  rejectedAttachment: ["sessionId", "model", "digest"],
  fileVersion: ["sessionId", "path", "version"],
  draft: ["id"],
  ledgerEntry: ["at", "id"],
  sessionText: ["sessionId"],
  sessionLabel: ["sessionId", "label"],
  sessionEnv: ["sessionId", "key"],
  turn: ["sessionId", "id"],
  message: ["sessionId", "position"],
  formerMessage: ["sessionId", "position", "takenBack"],
  change: ["sessionId", "kind", "name", "number"],
  step: ["sessionId", "turnId", "step", "callIndex"],
  wait: ["id"],
  event: ["sessionId", "cursor"],
  subscription: ["subscriber", "type"],
  delivery: ["subscriber", "id"],
  schedule: ["id"],
  staleSchedule: ["taskQueue", "id"],
  session: ["id"],
};
const MODELS = Object.keys(KEYS) as Model[];
const BATCH_SIZE = { rows: 200, chunks: 32 };

const tableOf = (queries: Queries, model: Model): Table => queries[model] as unknown as Table;

/** The rows that sort after `row`, in a form that the key's index can answer. */
function after([first = "", ...rest]: string[], row: Row): object {
  const beyond = { [first]: { gt: row[first] } };
  return rest.length === 0 ? beyond : { [first]: { gte: row[first] }, OR: [beyond, after(rest, row)] };
}

async function copyTable(source: Database, target: Database, model: Model): Promise<void> {
  const orderBy = KEYS[model].map((field) => ({ [field]: "asc" }));
  const take = model === "blobChunk" ? BATCH_SIZE.chunks : BATCH_SIZE.rows;
  for (let where: object | undefined; ; ) {
    const data = await source.read((reader) => tableOf(reader, model).findMany({ where, orderBy, take }));
    const last = data.at(-1);
    if (!last) return;
    await target.write((tx) => tableOf(tx, model).createMany({ data }));
    where = after(KEYS[model], last);
  }
}

/** Every change to a session moves its cursor, and every change to a memory adds or removes a row. */
function summarize(db: Database): Promise<Record<Model | "cursors", number>> {
  return db.read(async (reader) => {
    const counts = await Promise.all(MODELS.map(async (model) => [model, await tableOf(reader, model).count()]));
    const { _sum } = await reader.session.aggregate({ _sum: { cursor: true } });
    return { ...Object.fromEntries(counts), cursors: _sum.cursor ?? 0 };
  });
}

function refusal(message: string): EverloopError {
  return new EverloopError("INVALID_ARGUMENT", `${message} Nothing was copied.`);
}

/**
 * Copies all of Everloop's rows into an empty database, then runs `finish`. If either fails, the target is emptied.
 * @throws EverloopError `INVALID_ARGUMENT` when the source is in use or the target holds data.
 */
export async function copyDatabase(
  source: Database,
  target: Database,
  finish: () => Promise<void>,
): Promise<{ sessions: number; messages: number; memories: number }> {
  if ((await countWorkers(source)) > 0) {
    throw refusal(`A worker is using ${source.location}. Stop it first. A killed one counts as running for 20 s.`);
  }
  if (Object.values(await summarize(target)).some((count) => count > 0)) {
    throw refusal(
      `The database at ${target.location} already holds data. Drop that schema, or name another with ?schema=.`,
    );
  }
  const before = await summarize(source);
  try {
    for (const model of MODELS) await copyTable(source, target, model);
    const summaries = await Promise.all([source, target].map(summarize));
    if (summaries.some((summary) => JSON.stringify(summary) !== JSON.stringify(before))) {
      throw refusal("A database changed during the copy. Stop every program that uses either, and try again.");
    }
    await finish();
    // It is the same deployment, and may find its workflows still running.
    await target.write((tx) => tx.deployment.updateMany({ data: { id: source.deploymentId } }));
  } catch (error) {
    // The error that led here is the one to report.
    await target.write(empty).catch(() => {});
    throw error;
  }
  return { sessions: before.session, messages: before.message, memories: before.memoryEntry };
}

async function empty(tx: Queries): Promise<void> {
  for (const model of MODELS) await tableOf(tx, model).deleteMany();
  await tx.$executeRaw`DELETE FROM memory_terms`;
}

/** Sessions that must have a workflow although nobody writes to them: for a turn, a reminder or a memory update. */
export function listBusySessions(db: Database): Promise<{ id: string; assistant: string }[]> {
  return db.read(
    (reader) => sqlOn(reader, db.dialect).query<{ id: string; assistant: string }>`
      SELECT id, assistant FROM sessions WHERE parent_id IS NULL AND NOT closed AND id IN (
        SELECT session_id FROM turns WHERE status IN ('scheduled', 'queued', 'running')
        UNION SELECT session_id FROM owed_memories UNION SELECT id FROM sessions WHERE title_owed
      )`,
  );
}

/** The tables of a SQLite database that Everloop did not make, such as those that tools write through `ctx.commit`. */
export async function listForeignTables(source: Database, target: Database): Promise<string[]> {
  const namesIn = async (db: Database, sql: string): Promise<string[]> =>
    (await db.read((reader) => sqlOn(reader, db.dialect).query<{ name: string }>(sql))).map(({ name }) => name);
  const all = await namesIn(source, "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name");
  const copied = await namesIn(
    target,
    "SELECT tablename::text AS name FROM pg_tables WHERE schemaname = current_schema()",
  );
  const isOwn = (name: string): boolean =>
    /^(sqlite_|memory_terms|everloop_session_trigrams)/.test(name) || copied.includes(name);
  return all.filter((name) => !isOwn(name));
}
