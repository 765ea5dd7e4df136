import type { ContentPart } from "../../conversation/message.js";
import { sliceText } from "../../conversation/text.js";
import { hostedNameOf } from "../ai-sdk/settings.js";
import { countIn, type Fields, isRecord, recordIn, recordsIn } from "../loose-json.js";
import type { ModelAssistantMessage, ModelCall, ModelMessage, Prompt } from "../model.js";
import type { Quirks } from "../quirks.js";
import type { Adapter } from "./adapter.js";
import { cacheSettings, markedContent } from "./cache-marks.js";
import { ResponsesAssembler } from "./responses-reply.js";

function inputPart(part: ContentPart): Fields {
  switch (part.type) {
    case "text":
      return { type: "input_text", text: part.text };
    case "image_url":
      return { type: "input_image", image_url: part.image_url.url, detail: part.image_url.detail ?? "auto" };
    case "file": {
      const { filename, file_data } = part.file;
      return { type: "input_file", ...(/^data:/i.test(file_data) ? { filename, file_data } : { file_url: file_data }) };
    }
  }
}

// Calls and messages go without their item ids, which a provider that stores nothing may try to look up.
function callItem(call: ModelCall): Fields {
  return { type: "function_call", call_id: call.id, name: call.name, arguments: call.arguments };
}

function replyItem(text: string, quirks: Quirks): Fields {
  return quirks.replyItems
    ? { type: "message", role: "assistant", content: [{ type: "output_text", text }] }
    : { role: "assistant", content: text };
}

/** The items as the provider made them, or nothing if the stored message no longer has their shape. */
function originalItems({ content, calls, echo }: ModelAssistantMessage, quirks: Quirks): Fields[] | undefined {
  const layout = recordsIn(echo?.items);
  const lastMessage = layout.findLast((item) => item.type === "message");
  const unsent = [...calls];
  const items: Fields[] = [];
  let rest = content;
  for (const item of layout) {
    if (item.type === "function_call") {
      const call = unsent.shift();
      if (!call) return undefined;
      items.push(callItem(call));
    } else if (item.type === "message") {
      const text = item === lastMessage ? rest : sliceText(rest, 0, countIn(item.length));
      if (!text) return undefined;
      rest = rest.slice(text.length).replace(/^\n\n/, "");
      items.push({ ...replyItem(text, quirks), phase: item.phase });
    } else {
      items.push(item);
    }
  }
  // Reasoning is refused without the item that it led to.
  while (items.at(-1)?.type === "reasoning") items.pop();
  return rest || unsent.length > 0 ? undefined : items;
}

function inputItems(message: ModelMessage, quirks: Quirks): Fields[] {
  switch (message.role) {
    case "system":
    case "user":
      return [{ role: message.role, content: markedContent(message, quirks, inputPart) }];
    case "tool":
      return [
        {
          type: "function_call_output",
          call_id: message.tool_call_id,
          output: markedContent(message, quirks, inputPart),
        },
      ];
    case "assistant":
      return (
        (message.echo && originalItems(message, quirks)) ?? [
          ...(message.content ? [replyItem(message.content, quirks)] : []),
          ...message.calls.map(callItem),
        ]
      );
  }
}

/** `params` may use the names of Chat Completions, so that an assistant works on either API. */
function settingsOf({ params, format }: Prompt): Fields {
  const { reasoning_effort, verbosity, response_format, ...settings } = params;
  const { json_schema, ...kind } = recordIn(response_format);
  const text = {
    ...recordIn(params.text),
    ...(verbosity !== undefined && { verbosity }),
    ...(isRecord(response_format) && { format: { ...kind, ...recordIn(json_schema) } }),
    ...(format && { format: { type: "json_schema", ...format } }),
  };
  if (Object.keys(text).length > 0) settings.text = text;
  if (reasoning_effort) settings.reasoning = { effort: reasoning_effort, ...recordIn(params.reasoning) };
  const chosen = recordIn(params.tool_choice).function;
  if (isRecord(chosen)) settings.tool_choice = { type: "function", ...chosen };
  return settings;
}

export const responses: Adapter = {
  path: "/responses",
  // The first event comes at once, and a reasoning model may then be silent for minutes.
  defaultIdleMs: 300_000,
  assembler: (text) => new ResponsesAssembler(text),
  body(prompt, quirks) {
    const { messages, requireTool, maxTokens, params } = prompt;
    const tools = [
      // Unless told otherwise, this API makes schemas strict, and so every optional field required.
      ...prompt.tools.map((tool) => ({ type: "function", ...tool, strict: false })),
      ...prompt.hostedTools.filter(({ type }) => type !== "provider"),
    ];
    const include = new Set([params.include ?? []].flat());
    if (quirks.encryptedReasoning) include.add("reasoning.encrypted_content");
    return {
      stream: true,
      store: false,
      max_output_tokens: maxTokens,
      ...cacheSettings(prompt, quirks),
      ...settingsOf(prompt),
      ...(include.size > 0 && { include: [...include] }),
      ...(tools.length > 0 ? { tools } : { tool_choice: undefined, parallel_tool_calls: undefined }),
      ...(requireTool && { tool_choice: "required" }),
      input: messages.flatMap((message) => inputItems(message, quirks)),
    };
  },
  warnings: ({ hostedTools }) =>
    hostedTools
      .filter(({ type }) => type === "provider")
      .map((spec) => `The hosted tool "${hostedNameOf(spec)}" was left out, because it belongs to an AI SDK package.`),
};
