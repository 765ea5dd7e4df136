import { type Content, textOf } from "../conversation/message.js";
import type { ModelMessage } from "./model.js";
import type { Quirks } from "./quirks.js";
import { partsOf } from "./transcript.js";

function joined(first: Content, second: Content): Content {
  if (typeof first === "string" && typeof second === "string") return `${first}\n\n${second}`;
  return [...partsOf(first), ...partsOf(second)];
}

// Servers that take one system message reject a later one, or move it to the top, which spoils the prompt cache.
function systemFirst(messages: ModelMessage[]): ModelMessage[] {
  return messages.map((message, index) =>
    message.role === "system" && index > 0
      ? { ...message, role: "user", content: `<system>\n${textOf(message.content)}\n</system>` }
      : message,
  );
}

function alternating(messages: ModelMessage[]): ModelMessage[] {
  const ordered: ModelMessage[] = [];
  for (const message of messages) {
    const last = ordered.at(-1);
    if (message.role === "user" && last?.role === "user") {
      ordered[ordered.length - 1] = { role: "user", content: joined(last.content, message.content) };
    } else if (message.role === "assistant" && last?.role === "assistant") {
      ordered[ordered.length - 1] = { ...message, content: `${last.content}\n\n${message.content}` };
    } else if (message.role === "user" && last?.role === "tool") {
      ordered.push({ role: "assistant", content: "I have the results.", calls: [] }, message);
    } else if (message.role === "assistant" && (!last || last.role === "system")) {
      ordered.push({ role: "user", content: "(The conversation starts.)" }, message);
    } else {
      ordered.push(message);
    }
  }
  if (ordered.at(-1)?.role === "assistant") ordered.push({ role: "user", content: "(Go on.)" });
  return ordered;
}

export function inRoleOrder(messages: ModelMessage[], roles: Quirks["roles"]): ModelMessage[] {
  if (roles === "any") return messages;
  return roles === "system_first" ? systemFirst(messages) : alternating(systemFirst(messages));
}
