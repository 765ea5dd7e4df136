// What a tool returned, as the content of a message.

import { z } from "zod";
import type { ToolContext } from "../../assistant/tool-context.js";
import { toTextOrAttachment } from "../../conversation/files.js";
import { type Attachment, bytesOf, type Content } from "../../conversation/message.js";
import type { Redact } from "../../conversation/secrets.js";
import { contentPartSchema } from "../../conversation/transcript.js";
import { refuseIfTooLarge } from "../../conversation/validate.js";
import { type CallResult, errorResult } from "../../prisma/store/steps.js";
import { messageOf } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { bytesIn, toJson } from "../../protocol/to-json.js";
import { FileBytes, isPending, isResponse, PendingReader } from "./read-pending.js";
import { returnedBy } from "./run-generator.js";

const partsSchema = z.array(contentPartSchema).min(1);

function textOrAttachment(value: unknown): string | Attachment | undefined {
  const bytes = bytesIn(value);
  const file = value instanceof FileBytes ? value : bytes && new FileBytes(bytes);
  if (!file) return undefined;
  refuseIfTooLarge(file.data.length, "The result");
  return toTextOrAttachment(file);
}

/** The value as it is, if a message can hold it so. */
function directContentOf(value: unknown): Content | undefined {
  const whole = textOrAttachment(value) ?? value;
  // Some providers reject an empty result.
  if (whole === undefined || whole === "") return "(no output)";
  if (typeof whole === "string") return whole;
  if (whole !== value) return [whole as Attachment];
  const list: unknown[] = Array.isArray(value) ? value : [value];
  // Data that only resembles a part has more fields, which must not be lost.
  // A loop, because `every` would walk all the holes of an array that is indexed by ids.
  for (const item of list) if (!("type" in Object(item)) || Object.keys(item as object).length !== 2) return undefined;
  return partsSchema.safeParse(list).data;
}

/** JSON text, followed by the files that were in the value. */
class JsonContent {
  private readonly attachments: Attachment[] = [];
  /** Each is filled in when its content has been read, and may add more. */
  readonly reads: Promise<void>[] = [];
  private readonly json: Json;

  constructor(
    value: unknown,
    private readonly cleanError: Redact,
    private readonly reader?: PendingReader,
  ) {
    this.json = this.convert(value);
  }

  get content(): Content {
    const text = JSON.stringify(this.json);
    return this.attachments.length > 0 ? [{ type: "text", text }, ...this.attachments] : text;
  }

  private convert(value: unknown): Json {
    return toJson(value, (item) => {
      if (this.reader && isPending(item)) return this.later(this.reader.read(item));
      if (item instanceof Error)
        return JSON.parse(JSON.stringify(toJson(item)), (_key, field) =>
          typeof field === "string" ? this.cleanError(field) : field,
        );
      const content = textOrAttachment(item);
      return typeof content === "object" ? `(attachment ${this.attachments.push(content)})` : content;
    });
  }

  private later(content: Promise<unknown>): Json {
    let json: Json = null;
    const read = content.then((value) => {
      json = this.convert(value);
    });
    // After the first failure, nobody waits for the others.
    read.catch(() => {});
    this.reads.push(read);
    return { toJSON: () => json } as unknown as Json;
  }
}

function notKept(cause: unknown): string {
  return `The tool ran, but its result could not be kept. ${messageOf(cause)}`;
}

/**
 * Finishes what `run` began: drives a generator, and reads the streams in its result. This counts as the tool's time.
 * Resolves to content, to an error that the model is to be told, or to `undefined` for no result.
 */
export async function finishRun(
  started: unknown,
  ctx: ToolContext,
  cleanError: Redact,
): Promise<Content | Error | undefined> {
  const value = await returnedBy(await started, ctx);
  if (value === undefined) return undefined;
  if (value instanceof Error) return new Error(cleanError(messageOf(value)));
  try {
    const reader = new PendingReader(ctx.signal);
    const read = await reader.read(value);
    const content = directContentOf(read) ?? (await readAll(new JsonContent(read, cleanError, reader)));
    return isResponse(value) && !value.ok && typeof content === "string" ? new Error(cleanError(content)) : content;
  } catch (error) {
    ctx.signal.throwIfAborted();
    return new Error(cleanError(notKept(error)));
  }
}

async function readAll(json: JsonContent): Promise<Content> {
  for (const read of json.reads) await read;
  return json.content;
}

/** From `finishRun`, or a `commit` callback. A value that cannot be stored is an error for the model, not a retry. */
export function toCallResult(value: unknown, cleanError: Redact): CallResult {
  if (value instanceof Error) return errorResult(cleanError(messageOf(value)));
  try {
    const content = directContentOf(value) ?? new JsonContent(value, cleanError).content;
    refuseIfTooLarge(bytesOf(content), "The result");
    return { content, isError: false };
  } catch (error) {
    return errorResult(cleanError(notKept(error)));
  }
}

export function redacted({ content, isError }: CallResult, redact: Redact): CallResult {
  if (typeof content === "string") return { content: redact(content), isError };
  return {
    content: content.map((part) => (part.type === "text" ? { ...part, text: redact(part.text) } : part)),
    isError,
  };
}
