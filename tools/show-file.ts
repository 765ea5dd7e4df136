// A file as a tool shows it to the model.
import { z } from "zod";
import { ToolError } from "../assistant/index.js";
import { mayBeText } from "../conversation/decode-text.js";
import { decodeFile, extractPages } from "../conversation/documents.js";
import { typeBySignature } from "../conversation/files.js";
import { hasCode } from "../protocol/errors.js";

const PAGE = { lines: 2000, characters: 40_000 };

export const pageShape = {
  line: z.int().min(1).default(1).describe("The line to start from."),
  lines: z.int().min(1).default(PAGE.lines).describe("How many to read."),
};

/** A text file as it is, or a PDF's text. @throws ToolError for any other kind */
export async function readableText(path: string, bytes: Buffer): Promise<string> {
  const type = typeBySignature(bytes);
  try {
    if (type === "application/pdf") return (await extractPages(bytes, "pdf")).join("\n\n");
    if (!type && mayBeText(bytes)) return await decodeFile(bytes);
  } catch (error) {
    throw hasCode(error, "INVALID_ARGUMENT") ? new ToolError(`"${path}" cannot be read: ${error.message}.`) : error;
  }
  throw new ToolError(`"${path}" is a binary file of ${bytes.length} bytes, which you cannot be shown.`);
}

/** Each with its line break. */
export function* linesOf(text: string): Generator<string> {
  for (const [line] of text.matchAll(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g)) yield line;
}

/** Whole lines, and at least one. */
function pageOf(text: string, first: number, count: number): string {
  let [page, last, total] = ["", first - 1, 0];
  for (const line of linesOf(text)) {
    const fits = total++ === last && total < first + count && (!page || page.length + line.length <= PAGE.characters);
    if (fits) [page, last] = [page + line, total];
  }
  if (first === 1 && last === total) return page || "(The file is empty.)";
  if (first > total) throw new ToolError(`The file has only ${total} lines.`);
  return `[Lines ${first} to ${last} of ${total}.${last < total ? ` Read on with line ${last + 1}.` : ""}]\n${page}`;
}

/** An image as it is, and else a page of text. */
export async function showFile(
  path: string,
  bytes: Buffer,
  page: { line: number; lines: number },
): Promise<string | Buffer> {
  if (typeBySignature(bytes)?.startsWith("image/")) return bytes;
  return pageOf(await readableText(path, bytes), page.line, page.lines);
}
