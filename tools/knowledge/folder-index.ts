import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import MiniSearch from "minisearch";
import { formatOf } from "../../conversation/documents.js";
import { messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { termsOf } from "../internals.js";
import { type CitedPassage, readPassages } from "./cited-passages.js";

export interface Skipped {
  file: string;
  reason: string;
}

export interface Found {
  passages: CitedPassage[];
  skipped: Skipped[];
}

type Entry = CitedPassage & { id: number; file: string };

const PASSAGES_BETWEEN_PAUSES = 50;

/** Paths from `root`, with "/" on every system. Links are not followed, since they can lead out of the folder. */
async function* filesIn(root: string, skipped: Skipped[], folder = ""): AsyncGenerator<string> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch((error: unknown) => {
    if (!folder) throw error;
    skipped.push({ file: folder, reason: messageOf(error) });
    return [];
  });
  for (const entry of entries) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = folder + entry.name;
    if (entry.isDirectory()) yield* filesIn(root, skipped, `${path}/`);
    else if (entry.isFile()) yield path;
    else skipped.push({ file: path, reason: "it is a link or a device; put a copy of the file here" });
  }
}

/** A BM25 index of a folder. Each search first reads the files that changed, so none answers from stale text. */
export class FolderIndex {
  private readonly index = new MiniSearch<Entry>({
    fields: ["text", "heading", "file"],
    tokenize: termsOf,
    processTerm: (term) => term,
    searchOptions: { boost: { heading: 1.5, file: 0.5 } },
  });
  private readonly entries = new Map<number, Entry>();
  private readonly files = new Map<string, { version: string; ids: number[]; fault?: string }>();
  private nextId = 0;
  private refreshing: Promise<Skipped[]> | undefined;

  constructor(private readonly folder: string) {}

  async search(query: string, limit: number): Promise<Found> {
    this.refreshing ??= this.refresh().finally(() => {
      this.refreshing = undefined;
    });
    const skipped = await this.refreshing;
    const hits = this.index.search(query).slice(0, limit);
    return { passages: hits.flatMap(({ id }) => this.entries.get(id) ?? []), skipped };
  }

  private async refresh(): Promise<Skipped[]> {
    const skipped: Skipped[] = [];
    const gone = new Set(this.files.keys());
    for await (const file of filesIn(this.folder, skipped)) {
      try {
        const fault = await this.readIfChanged(file);
        if (fault) skipped.push({ file, reason: fault });
        gone.delete(file);
      } catch (error) {
        skipped.push({ file, reason: messageOf(error) });
      }
    }
    for (const file of gone) this.forget(file);
    // Documents first: that an image is not searched surprises nobody.
    return skipped.sort((a, b) => Number(!formatOf({ name: a.file })) - Number(!formatOf({ name: b.file })));
  }

  /** Resolves to what is wrong with the file's content. That is remembered, so that no search parses it again. */
  private async readIfChanged(file: string): Promise<string | undefined> {
    const format = formatOf({ name: file });
    if (!format) return "this kind of file is not read; save it as PDF, HTML, CSV, Markdown or text";
    const path = join(this.folder, file);
    const { size, mtimeMs, ctimeMs } = await stat(path);
    const version = `${size}/${mtimeMs}/${ctimeMs}`;
    const known = this.files.get(file);
    if (known?.version === version) return known.fault;
    const limit = LIMITS.knowledgeFileBytes;
    if (size > limit) throw new Error(`it is larger than ${limit / 2 ** 20} MB; split it`);

    const passages = await readPassages(file, await readFile(path), format).catch(messageOf);
    this.forget(file);
    const fault = typeof passages === "string" ? passages : undefined;
    this.files.set(file, { version, fault, ids: typeof passages === "string" ? [] : await this.add(file, passages) });
    return fault;
  }

  private async add(file: string, passages: CitedPassage[]): Promise<number[]> {
    const ids: number[] = [];
    for (const passage of passages) {
      const entry = { ...passage, id: this.nextId++, file };
      this.entries.set(entry.id, entry);
      this.index.add(entry);
      // Other sessions' steps share this event loop.
      if (ids.push(entry.id) % PASSAGES_BETWEEN_PAUSES === 0) await nextTurn();
    }
    return ids;
  }

  private forget(file: string): void {
    const ids = this.files.get(file)?.ids ?? [];
    this.index.discardAll(ids);
    for (const id of ids) this.entries.delete(id);
    this.files.delete(file);
  }
}
