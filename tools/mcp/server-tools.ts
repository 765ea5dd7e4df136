import { ProtocolError, type Tool as ServerTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { defineTool, type Tool, ToolError } from "../../assistant/index.js";
import { mendInputSchema } from "../../conversation/schema/mend-schema.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { McpConnections } from "./connections.js";
import type { OfferedTool, ToolResult } from "./lenient-client.js";
import type { McpOptions } from "./options.js";
import { contentOf } from "./result.js";
import { legalName } from "./tool-name.js";

// The SDK would give up after a minute. The tool's own timeout ends a call, through its signal.
const NO_TIMEOUT_MS = 2 ** 31 - 1;

function toTool(offered: OfferedTool, connections: McpConnections, options: McpOptions): Tool {
  const { name, annotations, execution } = offered;
  if (!name) throw new Error("it has no name");
  if (execution.taskSupport === "required") throw new Error("it runs only as an MCP task");
  const { needsApproval, timeout, approvalTimeout, trustAnnotations = true } = options;
  const readOnly = trustAnnotations && annotations.readOnlyHint === true;
  const repeatable = readOnly || (trustAnnotations && annotations.idempotentHint === true);
  return defineTool({
    name: legalName(options.name, name),
    description: offered.description ?? offered.title ?? name,
    // The server checks the arguments against its own schema, and its complaint goes to the model.
    input: z.looseObject({}),
    jsonSchema: mendInputSchema(offered.inputSchema),
    atMostOnce: !repeatable,
    sideEffects: !readOnly,
    timeout,
    approvalTimeout,
    needsApproval:
      typeof needsApproval === "function"
        ? (input) => needsApproval({ tool: name, input, readOnly })
        : Array.isArray(needsApproval)
          ? needsApproval.includes(name)
          : needsApproval,
    async run(input, { signal, progress, userId, secrets }) {
      const { connection, redact } = await connections.of({ userId, secrets });
      const onprogress = (step: { progress: number; total?: number; message?: string }): void =>
        progress(redact(step.message ?? [step.progress, step.total].filter((n) => n !== undefined).join(" of ")));
      try {
        const result = await connection.use(signal, (client) =>
          client.callTool(
            { name, arguments: input },
            { signal, onprogress, timeout: NO_TIMEOUT_MS, toolDefinition: offered as ServerTool },
          ),
        );
        return contentOf(result as ToolResult, redact);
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
function refuseUnknownNames({ name, include = [], needsApproval }: McpOptions, offered: OfferedTool[]): void {
  const known = offered.map((tool) => tool.name);
  const unknown = [...include, ...(Array.isArray(needsApproval) ? needsApproval : [])].find(
    (tool) => !known.includes(tool),
  );
  if (unknown !== undefined)
    throw new Error(`The MCP server "${name}" has no tool "${unknown}". Use: ${known.join(", ")}.`);
}

async function listTools(connections: McpConnections): Promise<OfferedTool[]> {
  const { connection, redact } = await connections.of({ userId: undefined, secrets: {} });
  try {
    return (await (await connection.connect()).listTools()).tools as OfferedTool[];
  } catch (error) {
    throw new Error(redact(messageOf(error)));
  }
}

export async function serverTools(
  options: McpOptions,
): Promise<{ tools: Tool[]; warnings: string[]; close(): Promise<void> }> {
  const connections = new McpConnections(options);
  try {
    const offered = await listTools(connections);
    refuseUnknownNames(options, offered);
    const [tools, warnings]: [Tool[], string[]] = [[], []];
    for (const tool of new Map(offered.map((tool) => [tool.name, tool])).values()) {
      if (options.include && !options.include.includes(tool.name)) continue;
      try {
        tools.push(toTool(tool, connections, options));
      } catch (error) {
        const what = `The tool ${JSON.stringify(tool.name)} of the MCP server "${options.name}"`;
        warnings.push(
          `${what} is left out: ${messageOf(error)}. Have the server mend it, or list the others in include.`,
        );
      }
    }
    return { tools, warnings, close: () => connections.close() };
  } catch (error) {
    await connections.close();
    throw new EverloopError("INVALID_TOOL", messageOf(error));
  }
}
