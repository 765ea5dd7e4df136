import { readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import type { Readable } from "node:stream";
import { EverloopError, messageOf } from "../protocol/errors.js";

/** Windows PowerShell saves UTF-16. Every decoder drops the byte order mark. */
function decoderFor(start: Uint8Array): InstanceType<typeof TextDecoder> {
  const mark = Buffer.from(start.subarray(0, 2)).toString("hex");
  return new TextDecoder(mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8", { fatal: true });
}

function unreadable(path: string, cause: unknown): EverloopError {
  const reason = cause instanceof TypeError ? "it is not UTF-8 or UTF-16 text. Save it as UTF-8" : messageOf(cause);
  return new EverloopError("INVALID_ARGUMENT", `${path === "-" ? "The input" : path} cannot be read: ${reason}.`, {
    cause,
  });
}

/** A small file of settings. A stray byte in one of its comments does no harm, so it is let through. */
export function readSettingsFile(path: string): string {
  try {
    const bytes = readFileSync(path);
    return new TextDecoder(decoderFor(bytes).encoding).decode(bytes).replace(/\r\n?/g, "\n");
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

/** The text of a file, or of standard input for "-", piece by piece. */
export async function* readText(path: string): AsyncGenerator<string> {
  try {
    const source: Readable = path === "-" ? process.stdin : (await open(path)).createReadStream();
    let decoder: ReturnType<typeof decoderFor> | undefined;
    for await (const bytes of source) {
      decoder ??= decoderFor(bytes);
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder?.decode() ?? "";
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

/** Splits at CR and LF only. Node's readline also splits at U+2028, which JSON text may hold. */
export async function* readLines(path: string): AsyncGenerator<string> {
  let unfinished = "";
  let afterCarriageReturn = false;
  for await (const text of readText(path)) {
    const [first, ...rest] = text.slice(afterCarriageReturn && text[0] === "\n" ? 1 : 0).split(/\r\n?|\n/);
    afterCarriageReturn = text.endsWith("\r");
    unfinished += first;
    for (const next of rest) {
      yield unfinished;
      unfinished = next;
    }
  }
  if (unfinished) yield unfinished;
}
