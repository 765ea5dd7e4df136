import { unescape as percentDecode } from "node:querystring";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { ToolError } from "../../assistant/index.js";
import { toAttachment, toTextOrAttachment } from "../../conversation/files.js";
import { type Content, type ContentPart, mediaTypeOf, textOf, urlOf } from "../../conversation/message.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Redact } from "../internals.js";
import type { ToolResult } from "./lenient-client.js";

// Providers reject a whole request over one image of another type.
const SHOWABLE_IMAGE = /^image\/(png|jpeg|gif|webp|svg\+xml)$/;

const textPart = (text: string): ContentPart => ({ type: "text", text });

/** The SDK has parsed the message, and with that rounded any long integer. The model must not take it for an id. */
function withRoundingNamed(_key: string, value: unknown): unknown {
  const mayBeRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return mayBeRounded ? `about ${value.toExponential(12)} (past 2^53, so its exact digits could not be read)` : value;
}

function binaryPart(base64: string, mimeType?: string | null, uri?: string | null): ContentPart {
  const name = percentDecode(uri?.split(/[?#]/)[0]?.split("/").at(-1) ?? "").slice(-LIMITS.fileNameLength);
  const file = { name, mediaType: mimeType ?? undefined, data: Buffer.from(base64, "base64") };
  // An SVG image is text too, but it is meant to be seen.
  const part = mimeType?.startsWith("image/") ? toAttachment(file) : toTextOrAttachment(file);
  if (typeof part === "string") return textPart(uri ? `${uri}:\n${part}` : part);
  if (part.type === "file" || SHOWABLE_IMAGE.test(mediaTypeOf(part))) return part;
  return { type: "file", file: { filename: name || "image", file_data: urlOf(part) } };
}

const [string, optional] = [z.string(), z.string().nullish()];

const partSchema: z.ZodType<ContentPart> = z.union([
  string.transform(textPart),
  z.object({ type: z.literal("text"), text: string }),
  z.object({ data: string, mimeType: optional }).transform(({ data, mimeType }) => binaryPart(data, mimeType)),
  z
    .object({ type: z.literal("resource_link"), name: string, uri: string, description: optional })
    .transform(({ name, uri, description }) => textPart(`[${name}](${uri}) ${description ?? ""}`.trim())),
  z
    .object({ resource: z.object({ uri: string, text: string }) })
    .transform(({ resource }) => textPart(`${resource.uri}:\n${resource.text}`)),
  z
    .object({ resource: z.object({ blob: string, mimeType: optional, uri: optional }) })
    .transform(({ resource }) => binaryPart(resource.blob, resource.mimeType, resource.uri)),
  z.unknown().transform((block) => textPart(JSON.stringify(block, withRoundingNamed))),
]);

function readJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Frameworks wrap a value that is no object under one key, and give a list as one text for each item. */
function isRepeatedIn(parts: ContentPart[], structured: unknown): boolean {
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  const [only, ...others] = typeof structured === "object" ? Object.values(structured ?? {}) : [];
  const forms = others.length === 0 ? [structured, only] : [structured];
  const values = texts.map(readJson);
  return [...texts, ...values, values].some((given) => forms.some((form) => isDeepStrictEqual(given, form)));
}

/** @throws ToolError when the server reports that the call failed */
export function contentOf({ content, structuredContent, isError }: ToolResult, redact: Redact): Content {
  const given = content.map((block) => partSchema.parse(block));
  // Servers should repeat structured content as text, but many give only a remark.
  if (structuredContent != null && (given.length === 0 || !isRepeatedIn(given, structuredContent))) {
    given.push(textPart(JSON.stringify(structuredContent, withRoundingNamed)));
  }
  const parts = given.map((part) => (part.type === "text" ? textPart(redact(part.text)) : part));
  if (isError) throw new ToolError(textOf(parts) || "The server reported a failure, and gave no reason.");
  return parts.every((part) => part.type === "text") ? textOf(parts) : parts;
}
