// A message's content as a row has it: inline images, inline files and long texts are blobs, and the rest is itself.
import { type Content, type ContentPart, type TextPart, urlOf, withUrl } from "../../conversation/message.js";
import { cleanText, sliceText } from "../../conversation/text.js";
import { type BlobRef, type Holder, putBlob, readBlob, shareBlob, streamBlob, toBlob } from "./blobs.js";
import type { Scope } from "./scope.js";

const INLINE_LENGTH = 16_384;

/** Stands for a part's text, or for what follows the comma of its data URL. */
export interface BlobPart extends BlobRef {
  type: "blob";
  /** The part without that. */
  part: ContentPart;
  /** How the bytes become that again, exactly. */
  encoding: "utf8" | "base64";
  /** Its characters. */
  length: number;
  /** Until it is stored. */
  bytes?: Uint8Array;
}

export type PackedPart = ContentPart | BlobPart;
/** A `BlobPart` by itself stands for plain text. */
export type PackedContent = string | BlobPart | PackedPart[];
export type Packed<Message> = Message extends unknown
  ? Omit<Message, "content"> & { content: PackedContent | null }
  : never;

const NO_TEXT: TextPart = { type: "text", text: "" };

function textBlob(part: ContentPart, text: string): BlobPart {
  return { type: "blob", part, encoding: "utf8", length: text.length, ...toBlob(Buffer.from(cleanText(text))) };
}

export function staysInline(text: string): boolean {
  return text.length <= INLINE_LENGTH;
}

export function packText(text: string): Passage {
  return staysInline(text) ? text : textBlob(NO_TEXT, text);
}

export function packPart(part: PackedPart): PackedPart {
  if (part.type === "blob") return part;
  if (part.type === "text") return staysInline(part.text) ? part : textBlob(NO_TEXT, part.text);
  const [header] = /^data:[^,]{0,1000},/i.exec(urlOf(part)) ?? [];
  if (!header) return part;
  // A copy, since a slice would keep the whole URL alive.
  const [empty, data] = [withUrl(part, structuredClone(header)), urlOf(part).slice(header.length)];
  const bytes = Buffer.from(data, "base64");
  const isExact = /;base64,$/i.test(header) && bytes.toString("base64") === data;
  return isExact
    ? { type: "blob", part: empty, encoding: "base64", length: data.length, ...toBlob(bytes) }
    : textBlob(empty, data);
}

/** Moves what is large off the JavaScript heap, and hashes it. Packed content stays as it is. */
export function packContent(content: PackedContent): PackedContent {
  if (typeof content === "string") return packText(content);
  return Array.isArray(content) ? content.map(packPart) : content;
}

export function packedPartsOf(content: PackedContent | null): PackedPart[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : [content ?? []].flat();
}

export function blobsOf(content: PackedContent | null): BlobPart[] {
  return packedPartsOf(content).filter((part) => part.type === "blob");
}

async function mapBlobs<Mapped>(
  parts: PackedPart[],
  map: (blob: BlobPart) => Promise<Mapped>,
): Promise<(ContentPart | Mapped)[]> {
  const mapped: (ContentPart | Mapped)[] = [];
  for (const part of parts) mapped.push(part.type === "blob" ? await map(part) : part);
  return mapped;
}

/** Resolves to what the holder's row keeps. Blobs that come without bytes must be held by the session `from`. */
export async function storeContent(
  tx: Scope,
  holder: Holder,
  content: PackedContent,
  from?: string,
): Promise<PackedContent> {
  const store = async ({ bytes, ...blob }: BlobPart): Promise<BlobPart> => {
    await (bytes ? putBlob(tx, holder, { ...blob, bytes }) : shareBlob(tx, holder, blob.digest, from));
    return blob;
  };
  const packed = packContent(content);
  if (typeof packed === "string") return packed;
  return Array.isArray(packed) ? mapBlobs(packed, store) : store(packed);
}

export async function bytesOfBlob(scope: Scope, blob: BlobPart, start = 0, end = blob.size): Promise<Buffer> {
  return blob.bytes ? Buffer.from(blob.bytes.subarray(start, end)) : readBlob(scope, blob, start, end);
}

export async function unpackPart(scope: Scope, packed: PackedPart): Promise<ContentPart> {
  if (packed.type !== "blob") return packed;
  const { part, encoding } = packed;
  const text = (await bytesOfBlob(scope, packed)).toString(encoding);
  return part.type === "text" ? { ...part, text } : withUrl(part, urlOf(part) + text);
}

export async function unpackContent(scope: Scope, content: PackedContent): Promise<Content> {
  return Array.isArray(content) ? mapBlobs(content, (blob) => unpackPart(scope, blob)) : readPassage(scope, content);
}

/** Text that may be too long to read whole. */
export type Passage = string | BlobPart;

export function passageOf(packed: PackedPart): Passage | undefined {
  if (packed.type === "text") return packed.text;
  return packed.type === "blob" && packed.part.type === "text" ? packed : undefined;
}

export async function* streamPassage(scope: Scope, passage: Passage): AsyncGenerator<string> {
  if (typeof passage === "string") return yield passage;
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  for await (const bytes of passage.bytes ? [passage.bytes] : streamBlob(scope, passage)) {
    yield decoder.decode(bytes, { stream: true });
  }
}

/** About `headLength` characters from the start, and about `tailLength` from the end. */
export async function readEnds(
  scope: Scope,
  passage: Passage,
  headLength: number,
  tailLength: number,
): Promise<[head: string, tail: string]> {
  if (typeof passage === "string")
    return [sliceText(passage, 0, Math.floor(headLength)), sliceText(passage, passage.length - Math.floor(tailLength))];
  const toBytes = (length: number): number => Math.floor((length * passage.size) / passage.length);
  const head = await bytesOfBlob(scope, passage, 0, toBytes(headLength));
  const tail = await bytesOfBlob(scope, passage, passage.size - toBytes(tailLength));
  // A cut inside a character leaves replacement characters.
  return [head.toString().replace(/\uFFFD$/, ""), tail.toString().replace(/^\uFFFD{1,3}/, "")];
}

export async function readPassage(scope: Scope, passage: Passage): Promise<string> {
  return typeof passage === "string" ? passage : (await bytesOfBlob(scope, passage)).toString();
}

/** The text, like `textOf`. A part that is longer than `maxLength` loses its middle, which is not read. */
export async function readAbridged(scope: Scope, content: PackedContent | null, maxLength: number): Promise<string> {
  const texts: string[] = [];
  for (const passage of packedPartsOf(content).flatMap((part) => passageOf(part) ?? [])) {
    if (passage.length <= maxLength) texts.push(await readPassage(scope, passage));
    else texts.push((await readEnds(scope, passage, maxLength / 2, maxLength / 2)).join(" … "));
  }
  return texts.join("\n");
}
