// The text of a file. Parsers run in a thread, so that a hostile or huge file cannot stall or exhaust the worker.
import { extname } from "node:path";
import pLimit from "p-limit";
import type { Piscina } from "piscina";
import { EverloopError, messageOf } from "../protocol/errors.js";
import { fileBeside } from "../protocol/file-beside.js";
import { LIMITS } from "../protocol/limits.js";
import { decodeText, unicodeEncodingOf } from "./decode-text.js";
import type { DocumentFormat, DocumentTask } from "./document-thread.js";

export type { DocumentFormat };

export interface DocumentLabel {
  name?: string;
  mediaType?: string;
}

const FORMATS: [format: DocumentFormat, mediaType: RegExp, extension: RegExp][] = [
  ["pdf", /^application\/(x-)?pdf$/, /^\.pdf$/],
  ["html", /^(text\/html|application\/xhtml\+xml)$/, /^\.(html?|xhtml)$/],
  ["csv", /^text\/(csv|tab-separated-values)$/, /^\.[ct]sv$/],
  ["markdown", /^text\/(x-)?markdown$/, /^\.(md|mdx|markdown)$/],
  ["text", /^text\/|[/+](json|xml|yaml|x-ndjson|toml|sql|javascript)$/, /^\.(txt|text|rst|adoc|org|tex)$/],
];
const THREADS = 2;
const IDLE_MS = 10_000;

let pool: Promise<Piscina<DocumentTask, string[]>> | undefined;
// The wait for a thread must not count against a document's time.
const inTurn = pLimit(THREADS);

/** By media type, or else by name: Windows calls a CSV file a spreadsheet, and browsers know no Markdown. */
export function formatOf({ name = "", mediaType = "" }: DocumentLabel): DocumentFormat | undefined {
  const [type = ""] = mediaType.toLowerCase().split(";");
  const extension = extname(name).toLowerCase();
  const known =
    FORMATS.find(([, types]) => types.test(type.trim())) ?? FORMATS.find(([, , ends]) => ends.test(extension));
  return known?.[0];
}

async function startPool(): Promise<Piscina<DocumentTask, string[]>> {
  const { Piscina } = await import("piscina");
  return new Piscina({
    filename: fileBeside(import.meta.url, "document-thread.js").href,
    minThreads: 0,
    maxThreads: THREADS,
    idleTimeout: IDLE_MS,
    resourceLimits: { maxOldGenerationSizeMb: LIMITS.documentHeapMb },
    // Flags such as --input-type are about the program's own entry, and would stop the thread.
    execArgv: [],
  });
}

/**
 * A PDF's pages, or any other document as one page. HTML comes as Markdown-like text.
 * @throws EverloopError `INVALID_ARGUMENT`, whose message says why and what to do, as in "it is not text; …"
 */
export function extractPages(bytes: Uint8Array, format: DocumentFormat): Promise<string[]> {
  return inTurn(async () => {
    pool ??= startPool();
    const signal = AbortSignal.timeout(LIMITS.documentMs);
    try {
      return await (await pool).run({ bytes, format }, { signal });
    } catch (cause) {
      const isTooHard = signal.aborted || (cause as { code?: unknown }).code === "ERR_WORKER_OUT_OF_MEMORY";
      const tooHard = `reading it takes more than ${LIMITS.documentMs / 1000} s or ${LIMITS.documentHeapMb} MB; split it`;
      throw new EverloopError("INVALID_ARGUMENT", isTooHard ? tooHard : messageOf(cause), { cause });
    }
  });
}

/**
 * Resolves to `undefined` for a kind of file that has no text to extract.
 * @throws EverloopError as `extractPages` does
 */
export async function extractText(bytes: Uint8Array, label: DocumentLabel): Promise<string | undefined> {
  const format = formatOf(label);
  return format && (await extractPages(bytes, format)).join("\n\n");
}

/** Like `decodeText`, but a legacy encoding is worked out in a thread. @throws EverloopError as `extractPages` does */
export async function decodeFile(bytes: Uint8Array): Promise<string> {
  return unicodeEncodingOf(bytes) ? decodeText(bytes) : (await extractPages(bytes, "text")).join("");
}
