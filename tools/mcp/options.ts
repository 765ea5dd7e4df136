import { z } from "zod";
import type { Duration, ToolContext } from "../../assistant/index.js";
import { functionSchema, validate } from "../../conversation/validate.js";
import { durationSchema } from "../internals.js";

/** A server that the worker starts, and talks to over stdio. */
export interface McpCommand {
  command: string;
  args?: string[];
  cwd?: string;
  /** Added to PATH, HOME and the few others that every program needs. */
  env?: Record<string, string | undefined>;
}

/** A server that is reached over Streamable HTTP. */
export interface McpUrl {
  url: string | URL;
  /** A function is asked before each call, and each user and set of headers gets a connection of its own. */
  headers?: Record<string, string> | ((caller: McpCaller) => Record<string, string> | Promise<Record<string, string>>);
}

/** For whom a server is called. When `mcpTools` lists the tools there is no user yet, and there are no secrets. */
export interface McpCaller {
  userId: string | undefined;
  secrets: ToolContext["secrets"];
}

export interface McpCall {
  /** The server's own name for the tool. */
  tool: string;
  input: Record<string, unknown>;
  /** Whether the server says that the tool changes nothing. */
  readOnly: boolean;
}

export type McpOptions = (McpCommand | McpUrl) & {
  /** Starts the name of each of this server's tools: "files" gives `files_read_file`. */
  name: string;
  /** The server's names of the tools to offer. Default: all. */
  include?: string[];
  /** For every tool, for those listed by the server's names, or decided for each call. Default: false. */
  needsApproval?: boolean | string[] | ((call: McpCall) => boolean | Promise<boolean>);
  approvalTimeout?: Duration;
  /** For one call. Default: 5 minutes. */
  timeout?: Duration;
  /** With false, the server's read-only and idempotent marks are ignored. Default: true. */
  trustAnnotations?: boolean;
};

const common = z.strictObject({
  name: z
    .string()
    .regex(/^[A-Za-z][A-Za-z0-9_-]{0,23}$/, "Use 1 to 24 letters, digits, _ or -, and start with a letter"),
  include: z.array(z.string()).optional(),
  needsApproval: z.union([z.boolean(), z.array(z.string()), functionSchema()]).optional(),
  approvalTimeout: durationSchema.optional(),
  timeout: durationSchema.optional(),
  trustAnnotations: z.boolean().optional(),
});
const overStdio = common.extend({
  command: z.string("Give the server's command, or its url").min(1),
  args: z.array(z.string()).optional(),
  cwd: z.string().optional(),
  env: z.record(z.string(), z.string().optional()).optional(),
});
const overHttp = common.extend({
  url: z.coerce.string().pipe(z.url({ protocol: /^https?$/ })),
  headers: z.union([z.record(z.string(), z.string()), functionSchema()]).optional(),
});

export function checkOptions(options: McpOptions): void {
  validate<unknown>(
    "url" in Object(options) ? overHttp : overStdio,
    options,
    "INVALID_TOOL",
    "The argument of mcpTools",
  );
}
