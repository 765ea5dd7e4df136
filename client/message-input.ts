// What a caller passes to `send`, checked and turned into the turn that is stored.

import { z } from "zod";
import { isLongInteger } from "../conversation/exact-json.js";
import { randomId } from "../conversation/ids.js";
import {
  attachmentsOf,
  bytesOf,
  type Content,
  type ContentPart,
  type Message,
  textOf,
} from "../conversation/message.js";
import { isStandardSchema, jsonSchemasOf, type StandardSchema } from "../conversation/schema/json-schema.js";
import { contentSchema, type HistoryItem, parseTranscript } from "../conversation/transcript.js";
import { idSchema, refuseIfTooLarge, validate } from "../conversation/validate.js";
import type { NewTurn } from "../prisma/store/queue.js";
import type { TurnOptions } from "../prisma/store/turns.js";
import type { Secrets } from "../protocol/app-types.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { FrontendTool } from "../protocol/state.js";
import { MODES, type Mode } from "../protocol/state.js";
import { type FileInput, fileInputSchema, toFilePart, toImageUrl } from "./file-input.js";
import { type SecretBox, secretsSchema } from "./secret-box.js";
import type { WaitOptions } from "./watch.js";

/** `imageUrl` is an http(s) URL, a data URL, or a local file, which this process reads. */
export type MessageInput = string | { text?: string; imageUrl?: string; files?: FileInput[] } | ContentPart[];

/** A zod schema, another Standard Schema, or a JSON Schema. */
export type OutputSchema = z.ZodType | StandardSchema | Record<string, unknown>;
export type OutputOf<Schema> = Schema extends z.ZodType
  ? z.output<Schema>
  : "$schema" extends keyof Schema
    ? unknown
    : Schema extends StandardSchema<infer Output>
      ? Output
      : unknown;

export interface SendOptions<Schema extends OutputSchema | undefined = OutputSchema | undefined> extends WaitOptions {
  /** A message is answered once per id, so a send with the same id is safe to repeat. Default: random. */
  id?: string;
  /** `queue` waits its turn, `steer` joins the running turn at its next step, `interrupt` cancels it. */
  mode?: Mode;
  /** Jinja source, rendered here with `templateParams` and `message`. Never take it from an end user. */
  userTemplate?: string;
  templateParams?: Record<string, unknown>;
  /** Given to the model for this turn only. */
  context?: string | HistoryItem[];
  /** The reply must be JSON of this shape, and becomes the result's `output`. */
  schema?: Schema;
  /** For this turn's tools, hooks and MCP headers, as `ctx.secrets`. They are stored sealed, until the turn ends. */
  secrets?: Secrets;
  /** For this turn, if the assistant has `frontendTools`. Each is an external tool that its user may complete. */
  frontendTools?: FrontendTool[];
  /** The assistants to which tools may hand this session, from now on. At first: `any`. */
  handOffTo?: string[] | "any";
}

const withFiles = z.strictObject({
  text: z.string().default(""),
  imageUrl: z.string().min(1).optional(),
  files: z.array(z.unknown()).max(LIMITS.files).pipe(z.array(fileInputSchema)).default([]),
});

export const sendOptionsSchema = z.strictObject({
  id: idSchema.optional(),
  mode: z.enum(MODES).default("queue"),
  userTemplate: z.string().optional(),
  templateParams: z.record(z.string(), z.unknown()).optional(),
  context: z.unknown().optional(),
  schema: z
    .union(
      [z.custom<StandardSchema>(isStandardSchema), z.record(z.string(), z.unknown())],
      "Expected a zod 4 schema, another Standard Schema or a JSON Schema",
    )
    .optional(),
  secrets: secretsSchema.optional(),
  frontendTools: z
    .array(z.object({ name: z.string(), description: z.string().optional(), parameters: z.unknown().optional() }))
    .optional(),
  handOffTo: z.union([z.array(z.string()), z.literal("any")]).optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

async function toContent(message: MessageInput): Promise<Content> {
  if (typeof message === "string" || Array.isArray(message))
    return validate(contentSchema, message, "INVALID_MESSAGE", "The message");
  const { text, imageUrl, files } = validate(withFiles, message, "INVALID_MESSAGE", "The message");
  if (!imageUrl && files.length === 0) return text;
  const parts: ContentPart[] = text ? [{ type: "text", text }] : [];
  if (imageUrl) parts.push({ type: "image_url", image_url: { url: await toImageUrl(imageUrl.trim()) } });
  for (const [index, file] of files.entries()) {
    parts.push(await toFilePart(file, `files[${index}]`));
    refuseIfTooLarge(bytesOf(parts), "The message with its files");
  }
  return toContent(parts);
}

async function rendered(content: Content, template: string, params: Record<string, unknown> = {}): Promise<Content> {
  const { compileTemplate } = await import("../conversation/template.js");
  const text = compileTemplate(template, "The userTemplate")({ ...params, message: textOf(content) });
  return typeof content === "string" ? text : [{ type: "text", text }, ...attachmentsOf(content)];
}

function toContext(context: unknown): Message[] | undefined {
  if (context === undefined || context === "") return undefined;
  if (typeof context !== "string") return parseTranscript(context, "The context");
  return [{ role: "user", content: `Context for the next message:\n${context}` }];
}

/** Over HTTP a long integer arrives as its digits, and the bounds of a 64-bit field are such. */
function withNumericBounds(key: string, value: unknown): unknown {
  return /^(m|exclusiveM)(in|ax)imum$/.test(key) && isLongInteger(value) ? Number(value) : value;
}

function toSchemas(given: OutputSchema | undefined): Pick<TurnOptions, "schema" | "checkedSchema"> {
  if (!given) return {};
  let texts: string[];
  try {
    const { shown, checked } = isStandardSchema(given) ? jsonSchemasOf(given) : { shown: given, checked: given };
    texts = [shown, checked].map((one) => JSON.stringify(one, withNumericBounds));
  } catch (cause) {
    const message = `The schema cannot be shown to a model. ${messageOf(cause)}. Use JSON types only.`;
    throw new EverloopError("INVALID_ARGUMENT", message, { cause });
  }
  const [shown = "", checked = ""] = texts;
  if (Buffer.byteLength(shown) > LIMITS.schemaBytes) {
    const message = `The schema is over ${LIMITS.schemaBytes / 2 ** 20} MB as JSON. Ask for less in one message.`;
    throw new EverloopError("TOO_LARGE", message);
  }
  return { schema: JSON.parse(shown), checkedSchema: checked === shown ? undefined : JSON.parse(checked) };
}

/** @throws EverloopError `INVALID_MESSAGE`, `INVALID_ARGUMENT`, `INVALID_TEMPLATE` or `TOO_LARGE` */
export async function toNewTurn(message: MessageInput, given: SendOptions, secretBox: SecretBox): Promise<NewTurn> {
  const {
    id = randomId(),
    mode,
    userTemplate,
    templateParams,
    ...rest
  } = validate(sendOptionsSchema, given, "INVALID_ARGUMENT", "An option of the message");
  if (rest.schema && mode === "steer") {
    throw new EverloopError(
      "INVALID_ARGUMENT",
      "A steer shares the running turn's reply, so it cannot have a schema. Queue it instead.",
    );
  }
  const written = await toContent(message);
  refuseIfTooLarge(bytesOf(written), "The message");
  const content = userTemplate === undefined ? written : await rendered(written, userTemplate, templateParams);
  if (!/\S/.test(textOf(content)) && attachmentsOf(content).length === 0) {
    throw new EverloopError("INVALID_MESSAGE", "The message is empty. Send some text, an image or a file.");
  }
  const [context, schemas] = [toContext(rest.context), toSchemas(rest.schema)];
  const frontendTools = rest.frontendTools?.length ? rest.frontendTools : undefined;
  const options = context || schemas.schema || frontendTools ? { context, ...schemas, frontendTools } : null;
  if (options || content !== written)
    refuseIfTooLarge(bytesOf(content) + Buffer.byteLength(JSON.stringify(options)), "The message with its context");
  return { id, mode, input: { content }, options, secrets: secretBox.seal(rest.secrets) };
}
