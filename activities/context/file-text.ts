import { LRUCache } from "lru-cache";
import { isPlainText } from "../../conversation/decode-text.js";
import { extractPages, formatOf } from "../../conversation/documents.js";
import { bytesOfDataUrl } from "../../conversation/files.js";
import { type FilePart, mediaTypeOf, urlOf } from "../../conversation/message.js";
import { type BlobPart, bytesOfBlob, type Passage, packText } from "../../prisma/store/packed-content.js";
import { hasCode } from "../../protocol/errors.js";
import { withinHeapShare } from "../step/heap-share.js";
import type { TurnScope } from "../step/turn-scope.js";

/** `reason` completes "Its text cannot be read, because". */
export type FileText = { text: Passage; pages: number } | { reason: string };

const extracted = new LRUCache<string, FileText>({
  maxSize: 128 * 2 ** 20,
  sizeCalculation: (file) => 200 + ("text" in file ? file.text.length * 2 : 0),
});

async function extract(scope: TurnScope, blob: BlobPart, part: FilePart): Promise<FileText> {
  const stored = await scope.read((reader) => bytesOfBlob(reader, blob));
  const bytes = blob.encoding === "base64" ? stored : bytesOfDataUrl(urlOf(part) + stored.toString());
  // Source code and logs have too many names and types to list.
  const format = formatOf({ name: part.file.filename, mediaType: mediaTypeOf(part) }) ?? (isPlainText(bytes) && "text");
  if (!format) return { reason: "it is a kind of file that you cannot be shown" };
  try {
    const pages = await extractPages(bytes, format);
    return { text: packText(pages.join("\n\n")), pages: pages.length };
  } catch (error) {
    if (!hasCode(error, "INVALID_ARGUMENT")) throw error;
    return { reason: error.message };
  }
}

/** The text of a file in one of this session's messages. A worker works it out once. */
export async function readFileText(scope: TurnScope, packed: BlobPart | FilePart): Promise<FileText> {
  // A worker that fetched what users name would reach, for them, whatever it can.
  if (packed.type === "file") return { reason: `it is only a link, to ${urlOf(packed)}` };
  const part = packed.part as FilePart;
  const key = `${packed.digest} ${urlOf(part)} ${part.file.filename}`;
  const text = extracted.get(key) ?? (await withinHeapShare([packed], () => extract(scope, packed, part)));
  extracted.set(key, text);
  return text;
}
