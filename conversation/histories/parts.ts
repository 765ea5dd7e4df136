// The content parts of Chat Completions, Responses, Anthropic and the AI SDK. Their names barely overlap, so one reader takes all.
import { z } from "zod";
import { messageOf } from "../../protocol/errors.js";
import { toJson } from "../../protocol/to-json.js";
import { bytesOfDataUrl, toAttachment } from "../files.js";
import { type Attachment, attachmentsOf, type ContentPart, type ToolMessage, textOf } from "../message.js";
import { describeIssues } from "../validate.js";

export type Fields = Record<string, unknown>;

/** `input` is JSON text, or the value itself. */
export type Call = { type: "call"; id: unknown; name: unknown; input: unknown };
export type Result = { type: "result"; id: unknown; content: ToolMessage["content"] };
export type Piece = ContentPart | Call | Result | { type: "step-start" };

/** Its message goes on from "in messages[3], ". */
export class Unconvertible extends Error {}

/** Signed for one model, or a record of how a reply came about. The libraries that make them give them to no other model. */
const LEFT_OUT = /^(reasoning(-file)?|(redacted_)?thinking|tool-approval-(request|response))$/;
/** For the page that shows a reply. The AI SDK sends these to no model. */
export const FOR_DISPLAY = /^(source(-url|-document)?|data-.+)$/;

export const fieldsSchema = z.record(z.string(), z.unknown());
const optionalText = z
  .string()
  .nullish()
  .transform((text) => text ?? undefined);
const fileData = z.union([z.string(), z.instanceof(URL), z.instanceof(Uint8Array), z.instanceof(ArrayBuffer)]);

export function read<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Unconvertible(`${what} cannot be read (${describeIssues(parsed.error)})`);
}

export function unconvertible(what: string, remedy = "Remove it, or put what it says into text"): Unconvertible {
  return new Unconvertible(`${what} cannot be converted. ${remedy}`);
}

function textPart(text: unknown, type: string): ContentPart {
  return { type: "text", text: read(z.string(), text, `the text of a "${type}" part`) };
}

/** `data` is a URL, a data URL, base64 or bytes, alone or in the tagged form of AI SDK 7. */
function attachment(type: string, data: unknown, mediaType?: unknown, name?: unknown): Attachment {
  const tagged = fieldsSchema.safeParse(data).data;
  const inner = typeof tagged?.text === "string" ? Buffer.from(tagged.text) : (tagged?.data ?? tagged?.url);
  const given = fileData.safeParse(inner ?? data).data;
  if (given === undefined) {
    throw unconvertible(
      `a part of type "${type}" with no data`,
      "A provider's file id is not enough: give bytes or a URL",
    );
  }
  const label = read(
    z.object({ name: optionalText, mediaType: optionalText }),
    { name, mediaType },
    `a "${type}" part`,
  );
  if (typeof given !== "string" && !(given instanceof URL))
    return toAttachment({ ...label, data: new Uint8Array(given) });
  const text = String(given);
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return toAttachment({ ...label, data: text });
  if (/^data:/i.test(text)) {
    return toAttachment({ ...label, mediaType: /^data:([^;,]+)/i.exec(text)?.[1], data: bytesOfDataUrl(text) });
  }
  if (/^[\w+/\s-]+(=+\s*)?$/.test(text)) return toAttachment({ ...label, data: Buffer.from(text, "base64") });
  throw unconvertible(`a part of type "${type}" whose data is no http(s) URL, data URL or base64`, "Give one of those");
}

/** Anthropic's `image` and `document`. */
function fromSource(type: string, part: Fields): ContentPart[] {
  const source = read(fieldsSchema, part.source, `the source of a "${type}" part`);
  const context = part.context ? [textPart(part.context, type)] : [];
  if (source.type === "content") return [...context, ...contentOf(source.content)];
  const data = source.type === "text" ? { text: source.data } : (source.data ?? source.url);
  const mediaType = source.media_type ?? (type === "image" ? "image/*" : "application/pdf");
  return [...context, attachment(type, data, mediaType, part.title)];
}

/** The parts of a tool's result, or of anything else that cannot hold calls. */
function contentOf(content: unknown): ContentPart[] {
  return piecesOf(content).map((piece) => {
    if (piece.type === "text" || piece.type === "image_url" || piece.type === "file") return piece;
    throw unconvertible("a tool call or result inside a result");
  });
}

export function result(id: unknown, content: unknown, isError = false): Result {
  const parts = contentOf(content);
  const label = isError ? "Error: " : "";
  if (attachmentsOf(parts).length === 0) return { type: "result", id, content: label + textOf(parts) };
  return { type: "result", id, content: isError ? [{ type: "text", text: label }, ...parts] : parts };
}

export function asText(value: unknown): string {
  try {
    if (value === undefined) return "";
    return typeof value === "string" ? value : JSON.stringify(toJson(value));
  } catch (error) {
    throw unconvertible(`a tool's input or output (${messageOf(error)})`, "Give it as JSON");
  }
}

/** A `tool-result` of the AI SDK's model messages. Version 4 has `result` in place of `output`. */
function fromToolResult({ toolCallId: id, output, ...part }: Fields): Result {
  if (output === undefined) return result(id, asText(part.result), part.isError === true);
  const { type, value, reason } = read(
    z.looseObject({ type: z.string() }),
    output,
    'the output of a "tool-result" part',
  );
  if (type === "content") return result(id, value);
  if (type === "execution-denied") return denied(id, reason);
  if (/^(error-)?(text|json)$/.test(type)) return result(id, asText(value), type.startsWith("error"));
  throw unconvertible(`a tool output of type "${type}"`);
}

function denied(id: unknown, reason: unknown): Result {
  return result(id, `The call was denied. ${asText(reason ?? "")}`.trim(), true);
}

/** The AI SDK's UI messages keep a call and its result in one part. */
function fromUiTool(name: unknown, part: Fields): Piece[] {
  const { toolCallId: id, state } = part;
  const input = part.input ?? part.args;
  // A call that failed may have arguments that are no object, and its error quotes them.
  const call: Call = { type: "call", id, name, input: fieldsSchema.safeParse(input).success ? input : {} };
  if (state === "output-available" || state === "result")
    return [{ ...call, input }, result(id, asText("output" in part ? part.output : part.result))];
  if (state === "output-error") return [call, result(id, asText(part.errorText), true)];
  if (state === "output-denied") return [call, denied(id, fieldsSchema.safeParse(part.approval).data?.reason)];
  throw unconvertible(
    `the call of "${name}" in state "${state}"`,
    "It has no result yet: finish it, or remove the part",
  );
}

function piecesOfPart(given: unknown): Piece[] {
  const part = read(fieldsSchema, given, "a part");
  const { type } = part;
  if (typeof type !== "string")
    throw unconvertible(`a part with no type and the fields ${Object.keys(part).join(", ")}`);
  if (LEFT_OUT.test(type) || FOR_DISPLAY.test(type)) return [];
  // These are in Everloop's own form, and are checked with the message.
  if (type === "image_url" || (type === "file" && fieldsSchema.safeParse(part.file).data?.file_data))
    return [given as ContentPart];
  if (type === "dynamic-tool") return fromUiTool(part.toolName, part);
  if (type.startsWith("tool-") && "state" in part) return fromUiTool(type.slice("tool-".length), part);
  switch (type) {
    case "text":
    case "input_text":
    case "output_text":
      return [textPart(part.text, type)];
    case "refusal":
      return [textPart(part.refusal, type)];
    case "step-start":
      return [{ type }];
    case "image":
      if (part.source) return fromSource(type, part);
      return [attachment(type, part.image, part.mediaType ?? part.mimeType ?? "image/*")];
    case "document":
      return fromSource(type, part);
    case "input_image":
    case "image-url":
      return [attachment(type, part.image_url ?? part.url, "image/*")];
    case "input_file":
      return [attachment(type, part.file_data ?? part.file_url, undefined, part.filename)];
    case "file":
    case "file-data":
    case "file-url":
    case "image-data":
    case "media":
      return [attachment(type, part.data ?? part.url, part.mediaType ?? part.mimeType, part.filename)];
    case "tool_use":
      return [{ type: "call", id: part.id, name: part.name, input: part.input }];
    case "tool_result":
      return [result(part.tool_use_id, part.content, part.is_error === true)];
    case "tool-call":
      return [{ type: "call", id: part.toolCallId, name: part.toolName, input: part.input ?? part.args }];
    case "tool-result":
      return [fromToolResult(part)];
    case "tool-invocation": {
      const invocation = read(fieldsSchema, part.toolInvocation, `a "${type}" part`);
      return fromUiTool(invocation.toolName, invocation);
    }
    default:
      throw unconvertible(`a part of type "${type}"`);
  }
}

export function piecesOf(content: unknown): Piece[] {
  if (content == null) return [];
  if (typeof content === "string") return [{ type: "text", text: content }];
  return read(z.array(z.unknown(), "Expected text or a list of parts"), content, "the content").flatMap(piecesOfPart);
}
