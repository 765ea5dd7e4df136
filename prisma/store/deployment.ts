// What all of a deployment's workers share: who sweeps, and which assistants have been renamed.
import type { Database } from "../database.js";
import type { Deployment, Rename } from "../generated/sqlite/client.js";
import { type Reach, Table } from "./table.js";

const deploymentTable = new Table<Deployment>("everloop_deployment");
const renameTable = new Table<Rename>("everloop_renames");

/** Makes this worker the sweeper for `ms`, unless another is. Resolves to whether it is. */
export async function claimSweep(db: Database, workerId: string, ms: number): Promise<boolean> {
  const now = db.now();
  const claim = { sweeper: workerId, sweeperUntil: new Date(now.getTime() + ms) };
  const ifFree = "AND (sweeper IS NULL OR sweeper = ? OR sweeper_until < ?) RETURNING id";
  const claimed = await db.write((queries) => deploymentTable.update({ queries }, {}, claim, ifFree, workerId, now));
  return claimed.length > 0;
}

export async function releaseSweep(db: Database, workerId: string): Promise<void> {
  await db.write((queries) => deploymentTable.update({ queries }, { sweeper: workerId }, { sweeper: null }));
}

/** Stores these assistants' former names. A name that is in use again, as after a rollback, is no longer former. */
export function recordRenames(db: Database, assistants: { name: string; formerNames: string[] }[]): Promise<void> {
  const renames = assistants.flatMap(({ name, formerNames }) =>
    formerNames.map((formerName) => ({ formerName, name })),
  );
  return db.write(async (queries) => {
    await renameTable.delete({ queries }, { formerName: assistants.map(({ name }) => name) });
    await renameTable.upsert({ queries }, renames, ["formerName"]);
  });
}

/** The given name, and the one that has replaced it if it is among an assistant's `formerNames`. */
export async function namesOf(reach: Reach, assistant: string): Promise<string[]> {
  return [assistant, ...(await renameTable.select(reach, { formerName: assistant })).map(({ name }) => name)];
}
