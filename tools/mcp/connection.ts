import { createRequire } from "node:module";
import { setTimeout as delay } from "node:timers/promises";
import {
  type Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import pTimeout from "p-timeout";
import { ToolError } from "../../assistant/index.js";
import { messageOf } from "../../protocol/errors.js";
import { lastOf } from "../command/progress-lines.js";
import { LenientClient } from "./lenient-client.js";
import type { McpOptions } from "./options.js";

const { version } = createRequire(import.meta.url)("everloop/package.json") as { version: string };

const PING_TIMEOUT_MS = 10_000;
// Short, since silence at the first ping only shows that the server ignores them.
const FIRST_PING_TIMEOUT_MS = 2000;
const RECONNECT_PAUSES_MS = [250, 1000, 3000];

/** One server. It is started or reached again whenever a call finds it gone. */
export class McpConnection {
  private client: Client | undefined;
  private connecting: Promise<Client> | undefined;
  private checking: Promise<void> | undefined;
  private callsInFlight = 0;
  private readonly uses = new Set<Promise<unknown>>();
  private pings: "untried" | "answered" | "ignored" = "untried";
  /** Whether the server has no `initialize`, as from the revision of 2026-07-28. */
  private needsDiscovery = false;
  private closed = false;
  private stderr = "";

  constructor(
    private readonly server: McpOptions,
    private readonly headers: Record<string, string>,
  ) {}

  /** One attempt, so that a wrong command or address is reported at once. */
  connect(): Promise<Client> {
    if (this.client) return Promise.resolve(this.client);
    this.connecting ??= this.open().finally(() => {
      this.connecting = undefined;
    });
    return this.connecting;
  }

  /**
   * Makes sure that the server is there before `request` is sent. A request that has been sent is never sent again
   * from here, so without that check every restart of the server would cost one at-most-once call.
   */
  use<T>(signal: AbortSignal, request: (client: Client) => Promise<T>): Promise<T> {
    const used = this.send(signal, request).finally(() => this.uses.delete(used));
    this.uses.add(used);
    return used;
  }

  async closeWhenIdle(): Promise<void> {
    await Promise.allSettled(this.uses);
    await this.close().catch(() => {});
  }

  async close(): Promise<void> {
    this.closed = true;
    const client = this.client ?? (await this.connecting?.catch(() => undefined));
    if (client?.transport instanceof StreamableHTTPClientTransport) {
      // A courtesy to the server, which must not hold up a shutdown.
      await pTimeout(client.transport.terminateSession(), { milliseconds: 1000 }).catch(() => {});
    }
    await client?.close();
  }

  private async send<T>(signal: AbortSignal, request: (client: Client) => Promise<T>): Promise<T> {
    await this.dropIfDead();
    const client = await this.reconnect(signal);
    this.callsInFlight++;
    try {
      return await request(client);
    } finally {
      this.callsInFlight--;
    }
  }

  private async reconnect(signal: AbortSignal): Promise<Client> {
    for (let tries = 0; ; tries++) {
      if (this.closed) throw new ToolError(`The connection to the MCP server "${this.server.name}" was closed.`);
      try {
        return await this.connect();
      } catch (error) {
        const pause = RECONNECT_PAUSES_MS[tries];
        if (pause === undefined) throw new ToolError(`The call was not made. ${messageOf(error)}`);
        await delay(pause, undefined, { signal });
      }
    }
  }

  private async dropIfDead(): Promise<void> {
    const { client } = this;
    if (!client || this.pings === "ignored") return;
    this.checking ??= this.check(client).finally(() => {
      this.checking = undefined;
    });
    return this.checking;
  }

  private async check(client: Client): Promise<void> {
    const timeout = this.pings === "answered" ? PING_TIMEOUT_MS : FIRST_PING_TIMEOUT_MS;
    try {
      await (client.getProtocolEra() === "modern" ? client.discover({ timeout }) : client.ping({ timeout }));
      this.pings = "answered";
    } catch (error) {
      const code = error instanceof SdkError ? error.code : undefined;
      const isSilent = code === SdkErrorCode.RequestTimeout;
      // A refusal is an answer, and a server may be too busy with a call to give one.
      if (error instanceof ProtocolError || code === SdkErrorCode.InvalidResult || (isSilent && this.callsInFlight > 0))
        return;
      if (isSilent && this.pings === "untried") {
        this.pings = "ignored";
        return;
      }
      if (this.client === client) this.client = undefined;
      await client.close().catch(() => {});
    }
  }

  private async handshake(withDiscovery: boolean): Promise<Client> {
    const versionNegotiation = { mode: withDiscovery ? "auto" : "legacy" } as const;
    const client = new LenientClient({ name: "everloop", version }, { versionNegotiation });
    try {
      await client.connect(this.transport());
    } catch (cause) {
      await client.close().catch(() => {});
      throw new Error(this.explain(cause), { cause });
    }
    this.needsDiscovery = withDiscovery && client.getProtocolEra() === "modern";
    return client;
  }

  private async open(): Promise<Client> {
    // Discovery is not tried first: it starts a stdio server twice, and older servers leave it unanswered for a minute.
    const client = await this.handshake(this.needsDiscovery).catch((error: unknown) =>
      this.needsDiscovery ? Promise.reject(error) : this.handshake(true).catch(() => Promise.reject(error)),
    );
    client.onclose = () => {
      if (this.client === client) this.client = undefined;
    };
    // Over HTTP a broken stream is only reported here, and its call would wait until its timeout.
    client.onerror = () => {
      if (this.pings === "ignored") this.pings = "untried";
      if (this.client === client && this.callsInFlight > 0) void this.dropIfDead();
    };
    this.client = client;
    return client;
  }

  private transport(): Transport {
    if ("url" in this.server) {
      return new StreamableHTTPClientTransport(new URL(this.server.url), {
        requestInit: { headers: this.headers },
      });
    }
    const { command, args, cwd, env = {} } = this.server;
    const given = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const transport = new StdioClientTransport({ command, args, cwd, env: Object.fromEntries(given), stderr: "pipe" });
    this.stderr = "";
    transport.stderr?.on("data", (chunk: Buffer) => {
      this.stderr = lastOf(this.stderr + chunk, 2000);
    });
    return transport;
  }

  private explain(error: unknown): string {
    // The rest of an address may hold a key.
    const where = "url" in this.server ? new URL(this.server.url).origin : this.server.command;
    const reason = error instanceof TypeError && error.cause ? messageOf(error.cause) : messageOf(error);
    const printed = this.stderr.trim() && `\nIt printed:\n${this.stderr.trim()}`;
    return `The MCP server "${this.server.name}" (${where}) cannot be reached: ${reason}. Check its settings.${printed}`;
  }
}
