import { setMaxListeners } from "node:events";
import { z } from "zod";
import {
  createMemoryService,
  type EmbeddingOptions,
  embeddingOptionsSchema,
  type MemoryService,
  type RerankOptions,
  rerankOptionsSchema,
} from "../memory/index.js";
import { type Database, openDatabase } from "../prisma/database.js";
import { EverloopError } from "../protocol/errors.js";
import { SecretBox } from "./secret-box.js";
import { type ConnectOptions, connectOptionsSchema, resolveSettings, type Settings } from "./settings.js";
import type { Temporal } from "./temporal/index.js";

export interface ClientOptions extends ConnectOptions {
  /** How memories are embedded. Default: OpenAI's embeddings when OpenAI is the provider, and otherwise none. */
  embeddings?: EmbeddingOptions | false;
  /** A second opinion on the order of the best matches in memory. Default: none. */
  rerank?: RerankOptions;
}

export const clientOptionsSchema = connectOptionsSchema.extend({
  embeddings: z.union([z.literal(false), embeddingOptionsSchema]).optional(),
  rerank: rerankOptionsSchema.optional(),
});

type TemporalAccess = Pick<Temporal, "namespace" | "uiUrl" | "call">;

/** What a process holds open: the database at once, and Temporal from its first use. */
export class Link {
  readonly secretBox: SecretBox;
  private readonly closing = new AbortController();
  private opening: Promise<Temporal> | undefined;
  private borrowed: TemporalAccess | undefined;
  private closed: Promise<void> | undefined;

  private constructor(
    readonly settings: Settings,
    private readonly database: Database,
    readonly memory: MemoryService,
  ) {
    this.secretBox = new SecretBox(settings);
    setMaxListeners(0, this.closing.signal);
  }

  static async open(options: ClientOptions): Promise<Link> {
    const settings = resolveSettings(options);
    const db = await openDatabase(settings.databaseUrl, { migrate: settings.migrate });
    try {
      return new Link(settings, db, createMemoryService(db, { ...options, home: settings.home }));
    } catch (error) {
      await db.close();
      throw error;
    }
  }

  /** Aborts with `CLIENT_CLOSED`. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  get db(): Database {
    this.signal.throwIfAborted();
    return this.database;
  }

  /** For a plugin's link, which is not told where Temporal is: its sessions are reached through the worker's client. */
  borrowTemporal(client: Temporal["client"]): void {
    this.borrowed = { namespace: client.options.namespace, uiUrl: undefined, call: (work) => work(client) };
  }

  async temporal(): Promise<TemporalAccess> {
    this.signal.throwIfAborted();
    return this.borrowed ?? this.ownTemporal();
  }

  async ownTemporal(): Promise<Temporal> {
    this.signal.throwIfAborted();
    this.opening ??= import("./temporal/index.js")
      .then(({ openTemporal }) => openTemporal(this.settings))
      .catch((error) => {
        this.opening = undefined;
        throw error;
      });
    return this.opening;
  }

  close(): Promise<void> {
    this.closing.abort(
      new EverloopError("CLIENT_CLOSED", "This client is closed. Its sessions go on: connect again to reach them."),
    );
    this.closed ??= this.release();
    return this.closed;
  }

  private async release(): Promise<void> {
    await this.memory.close();
    const temporal = await this.opening?.catch(() => undefined);
    await Promise.all([temporal?.close(), this.database.close()]);
  }
}
