import type { Tool } from "../../assistant/index.js";
import { requirePeer } from "../../protocol/optional-peer.js";
import { checkOptions, type McpOptions } from "./options.js";

/** A server's tools, as a list that can be given to an assistant. */
export interface McpTools extends Array<Tool>, AsyncDisposable {
  /** One for each tool that was left out, with the reason. Each is also a process warning. */
  readonly warnings: readonly string[];
  /** Ends the connection, and the server if it was started from here. */
  close(): Promise<void>;
}

/**
 * Connects to an MCP server and lists its tools. A lost connection is made again on the next call.
 * @example
 * await using tools = await mcpTools({ name: "tracker", url: "https://mcp.example.com/mcp" });
 * const helper = createAssistant({ name: "helper", model: "gpt-6-luna", tools });
 * @throws EverloopError `MISSING_DEPENDENCY`, or `INVALID_TOOL` when the server cannot be reached
 */
export async function mcpTools(options: McpOptions): Promise<McpTools> {
  checkOptions(options);
  requirePeer("@modelcontextprotocol/client", "mcpTools");
  const { serverTools } = await import(/* webpackIgnore: true */ "./server-tools.js");
  const { tools, warnings, close } = await serverTools(options);
  for (const warning of warnings) process.emitWarning(warning, { code: "EVERLOOP_MCP_TOOL" });
  return Object.assign(tools, { warnings, close, [Symbol.asyncDispose]: close });
}
