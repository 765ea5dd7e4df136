import { ProtocolError, type Tool as ServerTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/index.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { type Redact, redactorFor } from "../secrets.js";
import { McpConnection } from "./connection.js";
import type { McpOptions } from "./options.js";
import { contentOf } from "./result.js";
import { legalName } from "./tool-name.js";

// The SDK would give up after a minute. The tool's own timeout ends a call, through its signal.
const NO_TIMEOUT_MS = 2 ** 31 - 1;

function toTool(offered: ServerTool, connection: McpConnection, options: McpOptions, redact: Redact): Tool {
  const { name, annotations = {} } = offered;
  const { needsApproval, timeout, approvalTimeout, trustAnnotations = true } = options;
  const readOnly = trustAnnotations && annotations.readOnlyHint === true;
  const repeatable = readOnly || (trustAnnotations && annotations.idempotentHint === true);
  const { $schema: _dialect, ...schema } = offered.inputSchema;
  return defineTool({
    name: legalName(options.name, name),
    description: offered.description ?? offered.title ?? name,
    // The server checks the arguments against its own schema, and its complaint goes to the model.
    input: z.looseObject({}),
    // OpenAI rejects an object schema that has no `properties`.
    jsonSchema: { ...schema, properties: schema.properties ?? {} },
    atMostOnce: !repeatable,
    timeout,
    approvalTimeout,
    needsApproval:
      typeof needsApproval === "function"
        ? (input) => needsApproval({ tool: name, input, readOnly })
        : Array.isArray(needsApproval)
          ? needsApproval.includes(name)
          : needsApproval,
    async run(input, { signal, progress }) {
      const onprogress = (step: { progress: number; total?: number; message?: string }): void =>
        progress(redact(step.message ?? [step.progress, step.total].filter((n) => n !== undefined).join(" of ")));
      try {
        const result = await connection.use(signal, (client) =>
          client.callTool({ name, arguments: input }, { signal, onprogress, timeout: NO_TIMEOUT_MS }),
        );
        return contentOf(result, redact);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ToolError || error instanceof ProtocolError) throw new ToolError(redact(error.message));
        const outcome = readOnly ? "" : " Its outcome is unknown: it may have taken effect.";
        throw new Error(
          redact(`The MCP server "${options.name}" did not finish the call: ${messageOf(error)}.${outcome}`),
        );
      }
    },
  });
}

/** A misspelt name must not quietly leave a tool without its approval. */
function refuseUnknownNames({ name, include = [], needsApproval }: McpOptions, offered: ServerTool[]): void {
  const known = offered.map((tool) => tool.name);
  const unknown = [...include, ...(Array.isArray(needsApproval) ? needsApproval : [])].find(
    (tool) => !known.includes(tool),
  );
  if (unknown !== undefined)
    throw new Error(`The MCP server "${name}" has no tool "${unknown}". Use: ${known.join(", ")}.`);
}

export async function serverTools(options: McpOptions): Promise<{ tools: Tool[]; close(): Promise<void> }> {
  const redact = redactorFor(
    "url" in options ? { ...Object.fromEntries(new URL(options.url).searchParams), ...options.headers } : options.env,
  );
  const connection = new McpConnection(options);
  try {
    const { tools: offered } = await (await connection.connect()).listTools();
    refuseUnknownNames(options, offered);
    // Such a tool refuses a plain call.
    const callable = offered.filter((tool) => tool.execution?.taskSupport !== "required");
    const byName = new Map(callable.map((tool) => [tool.name, tool]));
    const tools = [...byName.values()]
      .filter((tool) => options.include?.includes(tool.name) ?? true)
      .map((tool) => toTool(tool, connection, options, redact));
    return { tools, close: () => connection.close() };
  } catch (error) {
    await connection.close();
    throw new EverloopError("INVALID_TOOL", redact(messageOf(error)));
  }
}
