import { open, readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import { EverloopError, messageOf } from "../protocol/errors.js";
import { decodeText, decodeUnicode } from "./decode-text.js";

function unreadable(path: string, cause: unknown): EverloopError {
  const reason = cause instanceof TypeError ? "it is not UTF-8 or UTF-16 text. Save it as UTF-8" : messageOf(cause);
  return new EverloopError("INVALID_ARGUMENT", `${path === "-" ? "The input" : path} cannot be read: ${reason}.`, {
    cause,
  });
}

/** A small file of settings, however it was saved. */
export async function readSettingsFile(path: string): Promise<string> {
  try {
    return decodeText(await readFile(path)).replace(/\r\n?/g, "\n");
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

/** The text of a file, or of standard input for "-", piece by piece. */
export async function* readText(path: string): AsyncGenerator<string> {
  try {
    const source: Readable = path === "-" ? process.stdin : (await open(path)).createReadStream();
    yield* decodeUnicode(source);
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
