import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import MiniSearch from "minisearch";
import { messageOf } from "../../protocol/errors.js";
import { termsOf } from "../internals.js";
import { decodeText, type Passage, splitIntoPassages } from "./passages.js";

export interface Found {
  passages: (Passage & { file: string })[];
  /** Files that could not be searched, each with the reason. */
  skipped: string[];
}

type Entry = Passage & { id: number; file: string };

const MARKDOWN = /\.(md|mdx|markdown)$/i;
const PLAIN_TEXT = /\.(txt|text)$/i;
const LARGEST_FILE_MB = 20;
const PASSAGES_BETWEEN_PAUSES = 50;

/** Paths from `root`, with "/" on every system. Links are not followed, since they can lead out of the folder. */
async function* documentsIn(root: string, skipped: string[], folder = ""): AsyncGenerator<string> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch((error: unknown) => {
    if (!folder) throw error;
    skipped.push(`${folder}: ${messageOf(error)}`);
    return [];
  });
  for (const entry of entries) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = folder + entry.name;
    if (entry.isDirectory()) yield* documentsIn(root, skipped, `${path}/`);
    else if (entry.isFile() && (MARKDOWN.test(path) || PLAIN_TEXT.test(path))) yield path;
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
  private readonly files = new Map<string, { version: string; ids: number[] }>();
  private nextId = 0;
  private refreshing: Promise<string[]> | undefined;

  constructor(private readonly folder: string) {}

  async search(query: string, limit: number): Promise<Found> {
    this.refreshing ??= this.refresh().finally(() => {
      this.refreshing = undefined;
    });
    const skipped = await this.refreshing;
    const hits = this.index.search(query).slice(0, limit);
    return { passages: hits.flatMap(({ id }) => this.entries.get(id) ?? []), skipped };
  }

  private async refresh(): Promise<string[]> {
    const skipped: string[] = [];
    const gone = new Set(this.files.keys());
    for await (const file of documentsIn(this.folder, skipped)) {
      try {
        await this.readIfChanged(file);
        gone.delete(file);
      } catch (error) {
        skipped.push(`${file}: ${messageOf(error)}`);
      }
    }
    for (const file of gone) this.forget(file);
    return skipped;
  }

  private async readIfChanged(file: string): Promise<void> {
    const path = join(this.folder, file);
    const { size, mtimeMs, ctimeMs } = await stat(path);
    const version = `${size}/${mtimeMs}/${ctimeMs}`;
    if (this.files.get(file)?.version === version) return;
    if (size > LARGEST_FILE_MB * 2 ** 20) throw new Error(`it is larger than ${LARGEST_FILE_MB} MB; split it`);
    const decoded = decodeText(await readFile(path));
    // Some exports leave a stray NUL. Many mean a binary file, or UTF-16 with no byte order mark.
    const text = decoded.replaceAll("\0", "");
    if (text.length < 0.9 * decoded.length) throw new Error("it is not text; save it as UTF-8");

    this.forget(file);
    const ids: number[] = [];
    for (const passage of splitIntoPassages(text, MARKDOWN.test(file))) {
      const entry = { ...passage, id: this.nextId++, file };
      this.entries.set(entry.id, entry);
      this.index.add(entry);
      // Other sessions' steps share this event loop.
      if (ids.push(entry.id) % PASSAGES_BETWEEN_PAUSES === 0) await nextTurn();
    }
    this.files.set(file, { version, ids });
  }

  private forget(file: string): void {
    const ids = this.files.get(file)?.ids ?? [];
    this.index.discardAll(ids);
    for (const id of ids) this.entries.delete(id);
    this.files.delete(file);
  }
}
