import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { ToolError } from "../../assistant/index.js";
import { type Content, type ContentPart, textOf } from "../../conversation/message.js";
import type { Redact } from "../secrets.js";

// Providers reject a whole request over one image of another type.
const SHOWABLE_IMAGE = /^image\/(png|jpeg|gif|webp|svg\+xml)$/;

function binaryPart(base64: string, mimeType = "application/octet-stream"): ContentPart {
  if (SHOWABLE_IMAGE.test(mimeType))
    return { type: "image_url", image_url: { url: `data:${mimeType};base64,${base64}` } };
  return { type: "text", text: `[${Buffer.byteLength(base64, "base64")} bytes of ${mimeType}, which cannot be shown]` };
}

function partOf(block: ContentBlock): ContentPart {
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text };
    case "image":
    case "audio":
      return binaryPart(block.data, block.mimeType);
    case "resource_link":
      return { type: "text", text: `[${block.name}](${block.uri}) ${block.description ?? ""}`.trim() };
    case "resource":
      return "text" in block.resource
        ? { type: "text", text: `${block.resource.uri}:\n${block.resource.text}` }
        : binaryPart(block.resource.blob, block.resource.mimeType);
  }
}

/** @throws ToolError when the server reports that the call failed */
export function contentOf({ content, structuredContent, isError }: CallToolResult, redact: Redact): Content {
  const given = content.map(partOf);
  // Servers should repeat structured content as text, but not all do.
  if (structuredContent !== undefined && !textOf(given))
    given.push({ type: "text", text: JSON.stringify(structuredContent) });
  const parts = given.map((part) => (part.type === "text" ? { ...part, text: redact(part.text) } : part));
  if (isError) throw new ToolError(textOf(parts) || "The server reported a failure, and gave no reason.");
  return parts.some((part) => part.type === "image_url") ? parts : textOf(parts);
}
