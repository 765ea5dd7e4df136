// Bytes as a part of a message, and back.
import { unescape as percentDecode } from "node:querystring";
import mime from "mime";
import { EverloopError } from "../protocol/errors.js";
import { decodeIfText } from "./decode-text.js";
import type { Attachment } from "./message.js";

export const MEDIA_TYPE = /^[\w.+-]{1,127}\/[\w.+*-]{1,127}$/;
export const UNKNOWN_TYPE = "application/octet-stream";

/** The kinds that models read, by their first bytes. Names and labels often lie, and providers check. */
const SIGNATURES: Record<string, RegExp> = {
  "image/png": /^89504e47/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^47494638/,
  "image/webp": /^52494646.{8}57454250/,
  "application/pdf": /^255044462d/,
};

export function typeBySignature(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("hex");
  return Object.keys(SIGNATURES).find((type) => SIGNATURES[type]?.test(start));
}

export function toDataUrl(mediaType: string, bytes: Uint8Array): string {
  return `data:${mediaType};base64,${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64")}`;
}

export function bytesOfDataUrl(url: string): Buffer {
  const comma = url.indexOf(",");
  const data = percentDecode(url.slice(comma + 1));
  return Buffer.from(data, /;base64$/i.test(url.slice(0, comma)) ? "base64" : "utf8");
}

export interface LabelledFile {
  name?: string;
  mediaType?: string;
  /** The bytes, or an http(s) URL. */
  data: Uint8Array | string;
}

/**
 * A file's `data` as text: an http(s) URL stays, and base64 or a data URL becomes bytes.
 * @throws EverloopError `INVALID_MESSAGE` for anything else, such as a path or plain text.
 */
export function readFileData(text: string, what: string): Omit<LabelledFile, "name"> {
  const data = text.trim();
  if (/^https?:\/\//i.test(data) && URL.canParse(data)) return { data: data.includes(" ") ? new URL(data).href : data };
  const [header = "", mediaType] = /^data:([^,]{0,400}),/i.exec(data) ?? [];
  const labelled = mediaType?.split(";")[0] ? { mediaType } : {};
  if (header && !/;base64,$/i.test(header)) return { ...labelled, data: bytesOfDataUrl(data) };
  const base64 = data.slice(header.length).replace(/[\r\n]/g, "");
  const bytes = Buffer.from(base64, "base64");
  // Node skips what is not base64, which would turn a path or a sentence into noise.
  if (
    [bytes.toString("base64"), bytes.toString("base64url")].some(
      (again) => withoutPadding(again) === withoutPadding(base64),
    )
  ) {
    return { ...labelled, data: bytes };
  }
  throw new EverloopError(
    "INVALID_MESSAGE",
    `${what} cannot be sent: its data is not base64, a data URL or an http(s) URL. Pass one of those, or the file's bytes.`,
  );
}

function withoutPadding(base64: string): string {
  return base64.slice(0, -2) + base64.slice(-2).replaceAll("=", "");
}

/** An image as an `image_url` part, and any other file as a `file` part. A missing name or type is worked out. */
export function toAttachment({ name, mediaType = "", data }: LabelledFile): Attachment {
  const isLink = typeof data === "string";
  const givenName = name || (isLink ? new URL(data).pathname.split("/").at(-1) : "") || "";
  const [label = ""] = mediaType.toLowerCase().split(";");
  const labelled = label.trim() !== UNKNOWN_TYPE && MEDIA_TYPE.test(label.trim()) ? label.trim() : "";
  const type = (isLink ? "" : typeBySignature(data)) || labelled || mime.getType(givenName) || UNKNOWN_TYPE;
  const url = isLink ? data : toDataUrl(type, data);
  if (type.startsWith("image/")) return { type: "image_url", image_url: { url } };
  const filename = givenName || `file.${mime.getExtension(type) ?? "bin"}`;
  return { type: "file", file: { filename, file_data: url, ...(isLink && { media_type: type }) } };
}

/** Bytes in a tool's result. */
export function toTextOrAttachment(file: LabelledFile & { data: Uint8Array }): string | Attachment {
  return (typeBySignature(file.data) ? undefined : decodeIfText(file.data)) ?? toAttachment(file);
}
