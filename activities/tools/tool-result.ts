import { z } from "zod";
import { bytesOf, type Content } from "../../conversation/message.js";
import { contentPartSchema } from "../../conversation/transcript.js";
import { refuseIfTooLarge } from "../../conversation/validate.js";
import { type CallResult, errorResult } from "../../prisma/store/steps.js";
import { messageOf } from "../../protocol/errors.js";

const partsSchema = z.array(contentPartSchema).min(1);

function plainValue(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Set) return [...value];
  return value instanceof Map ? Object.fromEntries(value) : value;
}

function contentOf(value: unknown): Content {
  // Some providers reject an empty result.
  if (value === undefined || value === "") return "(no output)";
  if (typeof value === "string") return value;
  const list: unknown[] = Array.isArray(value) ? value : [value];
  // Data that only resembles a part has more fields, which must not be lost.
  const parts = list.every((item) => Object.keys(item ?? {}).length === 2)
    ? partsSchema.safeParse(list).data
    : undefined;
  return parts ?? JSON.stringify(value, plainValue) ?? String(value);
}

/** What `run` returned, as a message's content. A value that cannot be stored is an error for the model, not a retry. */
export function toCallResult(value: unknown): CallResult {
  try {
    const content = contentOf(value);
    refuseIfTooLarge(bytesOf(content), "The result");
    return { content, isError: false };
  } catch (error) {
    return errorResult(`The tool ran, but its result could not be kept. ${messageOf(error)}`);
  }
}
