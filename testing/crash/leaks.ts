// Looks for a run's secrets in all that outlives a process.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { workflowIdOf } from "../../protocol/signals.js";
import { type Link, listTablesHolding } from "../internals.js";
import type { Stage } from "./stage.js";

/** A shorter one turns up by chance. */
const SHORTEST_SECRET = 8;

export async function filesHolding(folder: string, texts: string[]): Promise<string[]> {
  const search = promisify(execFile)(process.execPath, [fileURLToPath(new URL("./search-files.js", import.meta.url))]);
  search.child.stdin?.end(JSON.stringify({ folder, texts }));
  return JSON.parse((await search).stdout);
}

function holdsAny(value: unknown, texts: string[]): boolean {
  if (typeof value === "string") return texts.some((text) => value.includes(text));
  if (value instanceof Uint8Array) return holdsAny(Buffer.from(value).toString(), texts);
  return value instanceof Object && Object.values(value).some((part) => holdsAny(part, texts));
}

/** In any run of the session's workflow, back to its last start. */
async function historyHolds(link: Link, sessionId: string, texts: string[], runId?: string): Promise<boolean> {
  const temporal = await link.temporal();
  const history = await temporal
    .call(({ workflow }) => workflow.getHandle(workflowIdOf(sessionId), runId).fetchHistory())
    .catch((error) => (error.name === "WorkflowNotFoundError" ? undefined : Promise.reject(error)));
  if (holdsAny(history, texts)) return true;
  const earlier = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  return earlier ? historyHolds(link, sessionId, texts, earlier) : false;
}

/** Names each place that has one of the secrets in plain text. */
export async function findLeaks(stage: Stage, secrets: string[], sessionIds: string[]): Promise<string[]> {
  const texts = secrets
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  if (texts.length === 0) return [];
  const { link, home, logs } = stage;
  const places = (await filesHolding(home, texts)).map((name) => `the file ${name}`);
  if (link.db.dialect === "postgresql") {
    for (const table of await listTablesHolding(link.db, texts)) places.push(`the table ${table}`);
  }
  if (holdsAny(logs, texts)) places.push("a worker's log");
  for (const id of sessionIds) if (await historyHolds(link, id, texts)) places.push("Temporal's history");
  return places;
}
