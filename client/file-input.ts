// The images and files that a caller passes. Local ones are read here, so that a worker needs no access to this disk.
import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { readFileData, toAttachment, toDataUrl, typeBySignature } from "../conversation/files.js";
import type { Attachment } from "../conversation/message.js";
import { refuseIfTooLarge } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";

export interface FileInput {
  /** Default: from the URL or the `File`. */
  name?: string;
  /** Default: from the bytes or the name. */
  mediaType?: string;
  /** Bytes, or base64, a data URL or an http(s) URL. A `file:` URL is read from this disk, but only as a `URL` object. */
  data: Uint8Array | ArrayBuffer | Blob | URL | string;
}

export const fileInputSchema: z.ZodType<FileInput> = z.strictObject({
  name: z.string().optional(),
  mediaType: z.string().optional(),
  data: z.union(
    [z.string(), z.instanceof(Uint8Array), z.instanceof(ArrayBuffer), z.instanceof(Blob), z.instanceof(URL)],
    "Expected bytes, base64 or a URL",
  ),
});

async function readLocal(source: string | URL, what: string, refuse: (cause: string) => Error): Promise<Buffer> {
  try {
    const path = /^file:/i.test(String(source)) ? fileURLToPath(source) : source;
    const file = await stat(path);
    if (!file.isFile()) throw refuse(`${path} is not a file`);
    refuseIfTooLarge(file.size, what);
    return await readFile(path);
  } catch (error) {
    throw error instanceof EverloopError ? error : refuse(messageOf(error).slice(0, 300));
  }
}

/** A URL as it is, or a local file as a data URL. */
export async function toImageUrl(source: string): Promise<string> {
  if (/^(https?|data):/i.test(source)) return source;
  const refuse = (cause: string): EverloopError =>
    new EverloopError(
      "INVALID_MESSAGE",
      `The image cannot be sent: ${cause}. Give an http(s) URL, a data URL, or the path of a PNG, JPEG, GIF or WebP file.`,
    );
  const bytes = await readLocal(source, "The image", refuse);
  const type = typeBySignature(bytes);
  if (!type?.startsWith("image/")) throw refuse(`${source} is not an image that models read`);
  return toDataUrl(type, bytes);
}

/** `place` names the file in an error, if it has no name. */
export async function toFilePart({ name, mediaType, data }: FileInput, place: string): Promise<Attachment> {
  const what = name ? `The file "${name.slice(0, 100)}"` : `The file at ${place}`;
  if (data instanceof URL && data.protocol === "file:") {
    const refuse = (cause: string): EverloopError =>
      new EverloopError("INVALID_MESSAGE", `A file cannot be sent: ${cause}. Check its path.`);
    const bytes = await readLocal(data, `The file ${data.pathname}`, refuse);
    return toAttachment({ name: name ?? basename(fileURLToPath(data)), mediaType, data: bytes });
  }
  if (typeof data === "string" || data instanceof URL) {
    const read = readFileData(String(data), what);
    return toAttachment({ name, mediaType: mediaType ?? read.mediaType, data: read.data });
  }
  refuseIfTooLarge(data instanceof Blob ? data.size : data.byteLength, what);
  if (!(data instanceof Blob)) return toAttachment({ name, mediaType, data: new Uint8Array(data) });
  const bytes = new Uint8Array(await data.arrayBuffer());
  return toAttachment({ name: name ?? (data as Partial<File>).name, mediaType: mediaType ?? data.type, data: bytes });
}
