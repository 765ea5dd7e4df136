import { LRUCache } from "lru-cache";
import { z } from "zod";
import { ToolError } from "../../assistant/index.js";
import { digestOf } from "../../conversation/ids.js";
import { messageOf } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { type Redact, redactorFor } from "../internals.js";
import { McpConnection } from "./connection.js";
import type { McpCaller, McpOptions } from "./options.js";

export interface Identity {
  connection: McpConnection;
  /** Hides the credentials of this connection. */
  redact: Redact;
}

const IDLE_MS = 10 * 60_000;

// Checked here, because `fetch` would quote the value that it refuses.
const headersSchema = z.record(
  z.string(),
  z
    .string()
    .trim()
    .regex(/^[\t\x20-\x7e\x80-\xff]*$/),
);

/** A server's connections. When headers are a function there is one for each user and set of headers. */
export class McpConnections {
  private readonly shared: Identity | undefined;
  private readonly retired = new Set<McpConnection>();
  private readonly identities = new LRUCache<string, Identity>({
    max: LIMITS.mcpConnections,
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: ({ connection }) => this.retire(connection),
  });
  private isClosed = false;

  constructor(private readonly options: McpOptions) {
    const headers = "url" in options ? options.headers : undefined;
    this.shared = typeof headers === "function" ? undefined : this.open(headers);
  }

  /** @throws ToolError when the headers cannot be had */
  async of(caller: McpCaller): Promise<Identity> {
    if (this.shared) return this.shared;
    const headers = await this.headersOf(caller);
    if (this.isClosed) throw new ToolError(`The connection to the MCP server "${this.options.name}" was closed.`);
    // The user counts too: a server may keep state for a connection, and two users may share a key.
    const key = digestOf(JSON.stringify([caller.userId, Object.entries(headers).sort()]));
    const identity = this.identities.get(key) ?? this.open(headers, caller.secrets);
    this.identities.set(key, identity);
    return identity;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.identities.clear();
    await Promise.all([this.shared?.connection, ...this.retired].map((connection) => connection?.close()));
  }

  private async headersOf(caller: McpCaller): Promise<Record<string, string>> {
    const { options } = this;
    const what = `The call was not made. The headers function of the MCP server "${options.name}"`;
    let given: unknown;
    try {
      given = "url" in options && typeof options.headers === "function" ? await options.headers(caller) : {};
    } catch (cause) {
      throw new ToolError(`${what} failed: ${messageOf(cause)}`, { cause });
    }
    const { data, error } = headersSchema.safeParse(given);
    if (data) return data;
    const [name = "the headers"] = error.issues[0]?.path ?? [];
    throw new ToolError(`${what} gave no valid value for ${String(name)}. Return an object of one-line strings.`);
  }

  private open(headers: Record<string, string> = {}, secrets: McpCaller["secrets"] = {}): Identity {
    const { options } = this;
    const values =
      "url" in options ? { ...Object.fromEntries(new URL(options.url).searchParams), ...headers } : options.env;
    return {
      connection: new McpConnection(options, headers),
      redact: redactorFor({
        ...values,
        ...Object.fromEntries(Object.entries(secrets).map(([name, value]) => [`secret ${name}`, value])),
      }),
    };
  }

  private retire(connection: McpConnection): void {
    this.retired.add(connection);
    void connection.closeWhenIdle().finally(() => this.retired.delete(connection));
  }
}
