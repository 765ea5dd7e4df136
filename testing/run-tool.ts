// One call of one tool, with no Temporal, no session and no model.
import { isUtf8 } from "node:buffer";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pTimeout from "p-timeout";
import type { z } from "zod";
import { type Tool, type ToolContext, ToolError, type ToolResult } from "../assistant/index.js";
import { parseExact } from "../conversation/exact-json.js";
import { randomId } from "../conversation/ids.js";
import { parseValue } from "../conversation/schema/parse-value.js";
import { afterChanges, mediaTypeOfFile } from "../conversation/workspace/changes.js";
import { filesIn } from "../conversation/workspace/files.js";
import type { EnvValues } from "../protocol/app-types.js";
import { EverloopError } from "../protocol/errors.js";
import { toJson } from "../protocol/to-json.js";
import { createMemoryService, type Database, openDatabase, returnedBy, userSqlOn } from "./internals.js";

/** Any member of `ctx`, in place of its default. Pass functions such as `progress` or `schedule` to see their calls. */
export interface RunToolContext extends Partial<Omit<ToolContext, "env" | "files">> {
  /** What `ctx.env` reads. What the tool sets is written into this object, if it succeeds. */
  env?: EnvValues<unknown>;
  /** The workspace, by path. Like `env`, it gets what the tool changes. UTF-8 is written back as text. */
  files?: Workspace;
  /** For `commit`, `query` and `memory`. Default: an empty SQLite database, for this call alone. */
  databaseUrl?: string;
}

type Workspace = Record<string, string | Uint8Array>;
type Write = Parameters<ToolContext["commit"]>[0];

/** Opened only if the tool uses it. */
class LazyDatabase implements AsyncDisposable {
  private opened: Promise<Database> | undefined;
  private folder: string | undefined;

  constructor(private readonly url: string | undefined) {}

  open(): Promise<Database> {
    if (this.url === undefined) this.folder ??= mkdtempSync(join(tmpdir(), "everloop-tool-"));
    this.opened ??= openDatabase(this.url ?? `file:${this.folder}/everloop.db`);
    return this.opened;
  }

  /** Resolves to what the last one returned. */
  async commit(writes: Write[]): Promise<unknown> {
    if (writes.length === 0) return undefined;
    const db = await this.open();
    return db.write(async (queries) => {
      let returned: unknown;
      for (const write of writes) returned = await write(userSqlOn(queries, db.dialect));
      return returned;
    });
  }

  readonly query: ToolContext["query"] = async (...statement) => {
    const db = await this.open();
    return db.read((reader) => userSqlOn(reader, db.dialect).query(...statement));
  };

  /** It is searched by words alone, so no provider is called. */
  memoryOf(userId: string): ToolContext["memory"] {
    const call = async (name: keyof ToolContext["memory"], args: unknown[]): Promise<unknown> => {
      const memory = createMemoryService(await this.open(), { embeddings: false }).forUser(userId);
      return Reflect.apply(memory[name], memory, args);
    };
    const names = ["add", "addConversation", "search", "get", "list", "update", "history", "delete", "clear"] as const;
    const methods = names.map((name) => [name, (...args: unknown[]) => call(name, args)]);
    return Object.fromEntries(methods);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.opened?.catch(() => undefined))?.close();
    if (this.folder) rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Its changes reach `given` only through `save`. */
function draftOf(given: Workspace): { files: ToolContext["files"]; save(): void } {
  const updatedAt = new Date().toISOString();
  const changed = new Map<string, Buffer | undefined>();
  const all = new Map(Object.entries(given).map(([path, data]) => [path, Buffer.from(data) as Buffer]));
  const files = filesIn({
    list: async (only) =>
      [...all]
        .filter(([path]) => path === (only ?? path))
        .map(([path, bytes]) => ({ path, size: bytes.length, mediaType: mediaTypeOfFile(path, bytes), updatedAt })),
    read: async (path) => all.get(path),
    async change(path, change) {
      const bytes = await afterChanges(path, [change], async () => all.get(path));
      changed.set(path, bytes);
      if (bytes) all.set(path, bytes);
      else all.delete(path);
    },
  });
  const save = (): void => {
    for (const [path, bytes] of changed) {
      if (bytes) given[path] = isUtf8(bytes) ? bytes.toString() : bytes;
      else delete given[path];
    }
  };
  return { files, save };
}

/** As a model's arguments are read: from JSON, with the schema's defaults and transforms. */
async function readInput(tool: Tool, input: unknown): Promise<unknown> {
  const parsed = await parseValue(tool.input, parseExact(JSON.stringify(toJson(input))), tool.jsonSchema);
  if ("value" in parsed) return parsed.value;
  throw new EverloopError("INVALID_ARGUMENT", `The input of "${tool.name}" is not valid. ${parsed.fault}.`);
}

/**
 * Validates the input, runs the tool once within its `timeout`, and then runs its `commit` callbacks. It asks for no
 * approval and runs no hook. Resolves to the tool's own value, and rejects with what the tool throws.
 * @example
 * const double = defineTool({ name: "double", description: "", input: z.object({ n: z.int() }), run: ({ n }) => n * 2 });
 * console.log(await runTool(double, { n: 21 }, { env: { currency: "EUR" } }));
 * @throws EverloopError `INVALID_ARGUMENT` when the input misses the tool's schema
 */
export async function runTool<Of extends Tool>(
  tool: Of,
  input: z.input<Of["input"]>,
  { env = {}, files = {}, databaseUrl, ...given }: RunToolContext = {},
): Promise<ToolResult<Of>> {
  const value = await readInput(tool, input);
  await using db = new LazyDatabase(databaseUrl);
  const newEnv = new Map<string, unknown>();
  const writes: Write[] = [];
  const workspace = draftOf(files);
  const store = async (): Promise<unknown> => {
    const returned = await db.commit(writes.splice(0));
    workspace.save();
    Object.assign(env, Object.fromEntries(newEnv));
    return returned;
  };
  const { userId = "test-user", callId = given.idempotencyKey ?? randomId() } = given;
  const overdue = new AbortController();
  const ignore = (): void => {};
  const ctx: ToolContext = {
    idempotencyKey: callId,
    callId,
    turnId: "test-turn",
    sessionId: "test-session",
    userId,
    attempt: 1,
    secrets: {},
    lastCheckpoint: undefined,
    memory: db.memoryOf(userId),
    query: db.query,
    files: workspace.files,
    commit: (write) => void writes.push(write),
    progress: ignore,
    endTurn: ignore,
    handOff: ignore,
    schedule: () => `reminder-${randomId()}`,
    repeat: () => `reminder-${randomId()}`,
    unschedule: ignore,
    ...given,
    env: {
      get: <T>(key: string) => new Map([...Object.entries(env), ...newEnv]).get(key) as T | undefined,
      set: (key, json) => void newEnv.set(key, toJson(json)),
    },
    checkpoint: async (progress) => {
      await store();
      await given.checkpoint?.(progress);
    },
    signal: AbortSignal.any([overdue.signal, ...(given.signal ? [given.signal] : [])]),
  };
  const run = async (): Promise<unknown> => returnedBy(await tool.run(value, ctx), ctx);
  const result = await pTimeout(run(), {
    // An external tool's timeout is that of its whole wait.
    milliseconds: tool.external ? Infinity : tool.timeout,
    signal: given.signal,
    fallback(): never {
      overdue.abort(new ToolError(`The tool timed out after ${tool.timeout} ms.`));
      throw overdue.signal.reason;
    },
  });
  const committed = await store();
  return (result === undefined ? committed : result) as ToolResult<Of>;
}
