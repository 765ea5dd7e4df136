import type { Memory, MemoryEntry, MemoryFilter } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import { withClient } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { confirmRemoval } from "../prompter.js";
import { note, print, printJson, printTable } from "../terminal.js";

interface MemoryOptions extends GlobalOptions {
  metadata?: string;
  limit?: number;
  after?: string;
  kind?: MemoryFilter["kind"];
  since?: string;
  before?: string;
  yes?: boolean;
}

function withMemory(user: string, options: GlobalOptions, work: (memory: Memory) => Promise<void>): Promise<void> {
  return withClient(options, (client) => work(client.memory(user)));
}

/** The memory checks its shape. */
function metadataOf({ metadata }: MemoryOptions): MemoryFilter["metadata"] {
  try {
    return metadata === undefined ? undefined : JSON.parse(metadata);
  } catch {
    throw new EverloopError("INVALID_ARGUMENT", `--metadata is not JSON. Write it like '{"topic":"travel"}'.`);
  }
}

function filterOf(options: MemoryOptions): MemoryFilter {
  return { kind: options.kind, metadata: metadataOf(options), after: options.since, before: options.before };
}

function printEntries(entries: MemoryEntry[], { json }: GlobalOptions): void {
  if (json) printJson(entries);
  else if (entries.length === 0) note("No memories.");
  else {
    const rows = entries.map(({ id, at, speaker, content }) => [id, at.slice(0, 10), speaker ?? "(fact)", content]);
    printTable([["ID", "DATE", "SPEAKER", "CONTENT"], ...rows]);
  }
}

function notFound(user: string, id: string): EverloopError {
  return new EverloopError(
    "MEMORY_NOT_FOUND",
    `"${user}" has no memory "${id}". "everloop memory list" shows the ids.`,
  );
}

export function add(user: string, text: string, options: MemoryOptions): Promise<void> {
  return withMemory(user, options, async (memory) => {
    const entry = await memory.add(text, { metadata: metadataOf(options) });
    return options.json ? printJson(entry) : print(entry.id);
  });
}

export function search(user: string, query: string, options: MemoryOptions): Promise<void> {
  return withMemory(user, options, async (memory) => {
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    printEntries(await memory.search(query, { limit: options.limit, filter: filterOf(options), timeZone }), options);
  });
}

export function list(user: string, options: MemoryOptions): Promise<void> {
  return withMemory(user, options, async (memory) => {
    printEntries(await memory.list({ limit: options.limit, after: options.after, filter: filterOf(options) }), options);
  });
}

export function get(user: string, id: string, options: MemoryOptions): Promise<void> {
  return withMemory(user, options, async (memory) => {
    const entry = await memory.get(id);
    if (!entry) throw notFound(user, id);
    if (options.json) return printJson(entry);
    printTable(
      Object.entries(entry).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]),
    );
  });
}

export function update(user: string, id: string, content: string | undefined, options: MemoryOptions): Promise<void> {
  return withMemory(user, options, async (memory) => {
    const entry = await memory.update(id, { content, metadata: metadataOf(options) });
    return options.json ? printJson(entry) : print(`Updated ${entry.id}.`);
  });
}

export function remove(user: string, id: string, options: MemoryOptions): Promise<void> {
  return withMemory(user, options, async (memory) => {
    if (!(await memory.delete(id))) throw notFound(user, id);
    print(`Deleted ${id}.`);
  });
}

export async function clear(user: string, options: MemoryOptions): Promise<void> {
  await confirmRemoval("Remove all of this user's memory, for good?", options);
  await withMemory(user, options, (memory) => memory.clear());
  print(`Cleared the memory of "${user}".`);
}
