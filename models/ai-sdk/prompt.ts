// Everloop's messages as the AI SDK's prompt.
import { type Attachment, type ContentPart, mediaTypeOf, textOf, urlOf } from "../../conversation/message.js";
import { sliceText } from "../../conversation/text.js";
import { countIn, type Fields, parseJson, recordIn, recordsIn } from "../loose-json.js";
import type { ModelAssistantMessage, ModelCall, ModelMessage, ModelRequest } from "../model.js";
import type { Quirks } from "../quirks.js";
import { partsOf } from "../transcript.js";
import type { AiSdkModel } from "./specification.js";

function base64Of(dataUrl: string): string {
  const comma = dataUrl.indexOf(",");
  const data = dataUrl.slice(comma + 1);
  return /;base64$/i.test(dataUrl.slice(0, comma)) ? data : Buffer.from(unescape(data), "latin1").toString("base64");
}

function filePart(part: Attachment, { specificationVersion }: AiSdkModel): Fields {
  const address = urlOf(part);
  const [v3, v4] = /^data:/i.test(address)
    ? ((data) => [data, { type: "data", data }])(base64Of(address))
    : ((url) => [url, { type: "url", url }])(new URL(address));
  return {
    type: "file",
    mediaType: mediaTypeOf(part),
    data: specificationVersion === "v3" ? v3 : v4,
    ...(part.type === "file" && { filename: part.file.filename }),
  };
}

function callPart({ id, name, arguments: json, echo }: ModelCall): Fields {
  return { type: "tool-call", toolCallId: id, toolName: name, input: parseJson(json) ?? {}, providerOptions: echo };
}

/** The parts in the order in which the model wrote them. The stored message has the last word on text and calls. */
export function assistantParts({ content, calls, echo }: ModelAssistantMessage): Fields[] {
  const layout = recordsIn(echo?.parts);
  const lastText = layout.findLast(({ type }) => type === "text");
  const unsent = [...calls];
  let rest = content;
  const take = (length: number, providerOptions?: unknown): Fields[] => {
    const text = sliceText(rest, 0, length);
    rest = rest.slice(text.length);
    // Anthropic refuses a block of white space.
    return text.trim() ? [{ type: "text", text, providerOptions }] : [];
  };
  const parts = layout.flatMap((part): Fields[] => {
    if (part.type === "text") return take(part === lastText ? rest.length : countIn(part.length), part.providerOptions);
    return part.type === "call" ? unsent.splice(0, 1).map(callPart) : [part];
  });
  return [...parts, ...take(rest.length), ...unsent.map(callPart)];
}

/** Each package reads only its own key. */
function cacheOptions(point: Fields, { providerOptions }: ModelRequest): Fields {
  const cacheControl = { type: "ephemeral", ...recordIn(providerOptions?.anthropic?.cacheControl), ...point };
  return { anthropic: { cacheControl }, openrouter: { cacheControl }, bedrock: { cachePoint: { type: "default" } } };
}

export function sdkPrompt(request: ModelRequest, model: AiSdkModel, { cache }: Quirks): Fields[] {
  const toolNames = new Map<string, string>();
  const userPart = (part: ContentPart): Fields =>
    part.type === "text" ? { type: "text", text: part.text } : filePart(part, model);

  function contentOf(message: ModelMessage): string | Fields[] {
    switch (message.role) {
      case "system":
        return textOf(message.content);
      case "user":
        return partsOf(message.content).map(userPart);
      case "assistant":
        for (const { id, name } of message.calls) toolNames.set(id, name);
        return assistantParts(message);
      case "tool": {
        const { tool_call_id: toolCallId } = message;
        const output = { type: "text", value: textOf(message.content) };
        return [{ type: "tool-result", toolCallId, toolName: toolNames.get(toolCallId), output }];
      }
    }
  }

  const prompt: Fields[] = [];
  for (const message of request.messages) {
    const { role, cachePoint } = message;
    const content = contentOf(message);
    // With this option Anthropic sets the last breakpoint itself, and a fifth is refused.
    const isAutomatic = message === request.messages.at(-1) && request.providerOptions?.anthropic?.cacheControl;
    const providerOptions =
      cachePoint && cache === "cache_control" && !isAutomatic ? cacheOptions(cachePoint, request) : undefined;
    const last = prompt.at(-1);
    // Gemini wants all results of a step in one message.
    if (role === "tool" && last?.role === "tool") {
      last.content = [last.content, content].flat();
      last.providerOptions ??= providerOptions;
    } else {
      prompt.push({ role, content, providerOptions });
    }
    if (cachePoint && cache === "prompt_cache_breakpoint") {
      const holder = recordsIn(content).at(-1) ?? recordIn(prompt.at(-1));
      holder.providerOptions = { openai: { promptCacheBreakpoint: { mode: "explicit" } } };
    }
  }
  return prompt;
}
