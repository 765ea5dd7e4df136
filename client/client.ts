import { z } from "zod";
import { idSchema, refuseIfTooLarge, validate } from "../conversation/validate.js";
import type { Memory } from "../memory/index.js";
import { readSession } from "../prisma/store/scope.js";
import { findSession, listSessions } from "../prisma/store/sessions.js";
import { readState } from "../prisma/store/standing.js";
import { createOrLoadSession } from "../prisma/store/starting.js";
import { listWorkers, type WorkerInfo } from "../prisma/store/workers.js";
import { EverloopError } from "../workflows/errors.js";
import { type Json, type SessionState, type Usage, workflowIdOf } from "../workflows/protocol.js";
import { writeArchive } from "./archive.js";
import { fromLines, type Lines } from "./archive-format.js";
import { type ClientOptions, clientOptionsSchema, Link } from "./link.js";
import { Session } from "./session.js";
import { SessionWorkflow } from "./session-workflow.js";

export interface StartOptions {
  /** Whose memory the session uses. Default: the session's id. */
  userId?: string;
  /** Laid over the assistant's, and stored. */
  templateParams?: Record<string, Json>;
  /** Laid over the assistant's, and stored, so keep keys out of it. */
  env?: Record<string, Json>;
}

/** A session as the database has it. Times are ISO 8601. */
export interface SessionSummary extends Pick<SessionState, "status" | "queued" | "usage" | "lastTurn"> {
  id: string;
  assistant: string;
  userId: string;
  /** Tokens spent on memory updates, which no turn counts. */
  memoryUsage: Usage;
  createdAt: string;
  updatedAt: string;
}

const values = z.record(z.string(), z.json("Expected JSON")).optional();
const startSchema = z.strictObject({ userId: idSchema.optional(), templateParams: values, env: values });
const listSchema = z.strictObject({
  limit: z.int().min(1).max(1000).default(100),
  after: idSchema.optional(),
  userId: idSchema.optional(),
});

function sessionIdOf(id: string): string {
  return validate(idSchema, id, "INVALID_SESSION_ID", "The session id");
}

export class Client implements AsyncDisposable {
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
  }

  /**
   * Creates a session, or loads it. Given `templateParams` and `env` values replace the stored ones, key by key.
   * @throws EverloopError `SESSION_CONFLICT` when it exists with another assistant or user.
   */
  async startSession(assistant: string | { name: string }, id: string, options: StartOptions = {}): Promise<Session> {
    const start = {
      id: sessionIdOf(id),
      assistant: validate(
        idSchema,
        typeof assistant === "object" ? assistant?.name : assistant,
        "INVALID_ARGUMENT",
        "The assistant's name",
      ),
      ...validate(startSchema, options, "INVALID_ARGUMENT", "An option of startSession"),
    };
    refuseIfTooLarge(Buffer.byteLength(JSON.stringify(start)), "The session's env with its templateParams");
    // First, so that an unreachable Temporal leaves no session behind.
    await this.#link.temporal();
    const record = await createOrLoadSession(this.#link.db, start);
    await new SessionWorkflow(this.#link, record).start();
    return new Session(this.#link, record);
  }

  /** @throws EverloopError `SESSION_NOT_FOUND` */
  async getSession(id: string): Promise<Session> {
    const record = await readSession(this.#link.db, sessionIdOf(id), findSession);
    if (record) return new Session(this.#link, record);
    throw new EverloopError("SESSION_NOT_FOUND", `There is no session "${id}". Start it with an assistant first.`);
  }

  /** In the order of their ids. `after` is the last id of the page before. */
  async listSessions(filter: { limit?: number; after?: string; userId?: string } = {}): Promise<SessionSummary[]> {
    const { db } = this.#link;
    const checked = validate(listSchema, filter, "INVALID_ARGUMENT", "An option of listSessions");
    const records = await db.read((reader) => listSessions(reader, checked));
    return Promise.all(
      records.map(async (record) => {
        const { status, queued, usage, lastTurn } = await readSession(db, record.id, (scope) =>
          readState(scope, record),
        );
        const { id, assistant, userId, memoryUsage } = record;
        const [createdAt, updatedAt] = [record.createdAt.toISOString(), record.updatedAt.toISOString()];
        return { id, assistant, userId, status, queued, usage, memoryUsage, lastTurn, createdAt, updatedAt };
      }),
    );
  }

  /**
   * Creates a session from the lines of `session.export()`, under its old id or a new one. All or nothing.
   * @throws EverloopError `INVALID_HISTORY` or `SESSION_CONFLICT`
   */
  async importSession(lines: Lines, { id }: { id?: string } = {}): Promise<Session> {
    const archive = await fromLines(lines);
    archive.session.id = id ?? archive.session.id;
    return new Session(this.#link, await writeArchive(this.#link.db, archive));
  }

  memory(userId: string): Memory {
    return this.#link.memory.forUser(userId);
  }

  /** The workers on this task queue that have reported in the last 20 s. */
  async workers(): Promise<WorkerInfo[]> {
    return listWorkers(this.#link.db, this.#link.settings.taskQueue);
  }

  /** The address of Temporal's UI, or of a session's workflow in it. `undefined` for a server whose UI is unknown. */
  async temporalUiUrl(sessionId?: string): Promise<string | undefined> {
    const { uiUrl, namespace } = await this.#link.temporal();
    if (!uiUrl || sessionId === undefined) return uiUrl;
    return `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowIdOf(sessionId))}`;
  }

  /** Ends this process's waits and connections. Sessions go on. */
  close(): Promise<void> {
    return this.#link.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A client with no worker. It needs the workers' database and Temporal, which it reaches on first use. */
export async function connect(options: ClientOptions = {}): Promise<Client> {
  return new Client(
    await Link.open(validate(clientOptionsSchema, options, "INVALID_SETTINGS", "An option of connect")),
  );
}
