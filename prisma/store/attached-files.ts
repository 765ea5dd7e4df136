// The files that came with messages, as a folder of the workspace. It has no rows, so it always follows the transcript.
import { posix } from "node:path";
import mime from "mime";
import { bytesOfDataUrl } from "../../conversation/files.js";
import { type Attachment, mediaTypeOf, urlOf } from "../../conversation/message.js";
import { cutToBytes } from "../../conversation/text.js";
import type { FileInfo } from "../../conversation/workspace/files.js";
import { ATTACHMENTS } from "../../conversation/workspace/paths.js";
import { LIMITS } from "../../protocol/limits.js";
import { messageTable } from "./messages.js";
import { type BlobPart, blobsOf, bytesOfBlob, type PackedContent } from "./packed-content.js";
import type { Scope } from "./scope.js";

export interface AttachedFile {
  info: FileInfo;
  blob: BlobPart;
}

/** A sender may call a file anything, also a path. */
function nameOf(part: Attachment): string {
  const given = part.type === "file" ? (part.file.filename.split(/[/\\]/).at(-1) ?? "") : "";
  const name = cutToBytes(given.normalize().replace(/\p{Cc}/gu, "_"), LIMITS.pathBytes / 2).trim();
  if (!/^\.{0,2}$/.test(name)) return name;
  return `${part.type === "file" ? "file" : "image"}.${mime.getExtension(mediaTypeOf(part)) ?? "bin"}`;
}

export async function readAttachedFile(scope: Scope, blob: BlobPart): Promise<Buffer> {
  const stored = await bytesOfBlob(scope, blob);
  return blob.encoding === "base64" ? stored : bytesOfDataUrl(urlOf(blob.part as Attachment) + stored.toString());
}

/** Oldest first. A name that is taken gets a number, so a later message never changes what a path means. */
export async function listAttachedFiles(scope: Scope): Promise<AttachedFile[]> {
  const where = { sessionId: scope.sessionId, role: "user", blobBytes: { above: 0 } };
  // What a hook or a provider's filter has kept from the model must not reach it through a tool.
  const rest = "AND (withheld IS NULL OR withheld = 'images') ORDER BY position";
  const files = new Map<string, AttachedFile>();
  const numbers = new Map<string, number>();
  for (const { content, createdAt } of await messageTable.pick(scope, ["content", "createdAt"], where, rest)) {
    for (const blob of blobsOf(JSON.parse(content) as PackedContent)) {
      if (blob.part.type === "text") continue;
      const { base, name, ext } = posix.parse(nameOf(blob.part));
      let path = `${ATTACHMENTS}/${base}`;
      while (files.has(path)) {
        numbers.set(base, (numbers.get(base) ?? 1) + 1);
        path = `${ATTACHMENTS}/${name}-${numbers.get(base)}${ext}`;
      }
      const size = blob.encoding === "base64" ? blob.size : (await readAttachedFile(scope, blob)).length;
      const info = { path, size, mediaType: mediaTypeOf(blob.part), updatedAt: createdAt.toISOString() };
      files.set(path, { info, blob });
    }
  }
  return [...files.values()];
}
