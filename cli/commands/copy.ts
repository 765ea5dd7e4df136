import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { EverloopError } from "../../protocol/errors.js";
import {
  copyDatabase,
  type Database,
  Link,
  listBusySessions,
  listForeignTables,
  markAllStale,
  openDatabase,
  refreshCopies,
  reindexMemory,
  resolveSettings,
  SessionWorkflow,
} from "../internals.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { note, print } from "../terminal.js";

function findSource(given: string): string {
  const path = statSync(given, { throwIfNoEntry: false })?.isDirectory() ? join(given, "everloop.db") : given;
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return resolve(path);
  throw new EverloopError(
    "INVALID_ARGUMENT",
    `There is no database at ${resolve(path)}. Name a home or a SQLite file.`,
  );
}

async function copyInto(link: Link, source: Database): Promise<void> {
  // First, so that an unreachable Temporal is found before the long part.
  await link.temporal();
  const { sessions, messages, memories } = await copyDatabase(source, link.db, async () => {
    await reindexMemory(link.db);
    // The sweep would start each when its work is due. This way Temporal's UI shows them at once.
    const access = { db: source, settings: link.settings, temporal: () => link.temporal() };
    for (const session of await listBusySessions(link.db)) await new SessionWorkflow(access, session).start();
    await refreshCopies(link, await link.db.write((queries) => markAllStale({ queries })));
  });
  print(`Copied to ${link.db.location}. Sessions: ${sessions}, messages: ${messages}, memories: ${memories}.`);
  const foreign = await listForeignTables(source, link.db);
  if (foreign.length > 0)
    note(`These tables are not Everloop's, and were not copied: ${foreign.join(", ")}.`, "yellow");
}

/** The target comes from the environment, which keeps its password out of the list of processes. */
export async function copy(from: string | undefined, options: GlobalOptions): Promise<void> {
  const { home, databaseUrl } = resolveSettings(settingsFrom(options));
  if (!/^postgres/i.test(databaseUrl)) {
    throw new EverloopError("INVALID_ARGUMENT", "Set EVERLOOP_DATABASE_URL to the postgres:// URL to copy into.");
  }
  const source = await openDatabase(findSource(from ?? home));
  try {
    const link = await Link.open({ ...settingsFrom(options), migrate: true, embeddings: false });
    await copyInto(link, source).finally(() => link.close());
  } finally {
    await source.close();
  }
}
