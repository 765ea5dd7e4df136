// What a tool asks for through `ctx`. It is held here until the transaction that stores the tool's result.
import { z } from "zod";
import { ToolError } from "../../assistant/define-tool.js";
import type { ToolContext } from "../../assistant/tool-context.js";
import { digestOf } from "../../conversation/ids.js";
import { describeIssues, idSchema, refuseIfTooLarge } from "../../conversation/validate.js";
import { type SqlTransaction, sqlOn } from "../../prisma/sql.js";
import { stopTurn } from "../../prisma/store/ending.js";
import { enqueue, updateWakeAt } from "../../prisma/store/queue.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { writeEnv } from "../../prisma/store/sessions.js";
import { findTurn } from "../../prisma/store/turns.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { noteProgress } from "../step/model-attempt.js";
import type { OpenCall } from "./open-call.js";

// Temporal's timers reach about a hundred years.
const FURTHEST_MS = 50 * 365 * 24 * 3600_000;
const COMMIT_TIMEOUT_MS = 10_000;

const reminderSchema = z.object({
  text: z.string().min(1),
  at: z.date().refine((at) => Math.abs(at.getTime() - Date.now()) < FURTHEST_MS, "Use a time within 50 years"),
});

/** A retry would pass the same value, so the model is told at once. */
function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new ToolError(`${what} is not valid. ${describeIssues(parsed.error)}.`);
}

/** Carries a `commit` callback's own error out of the transaction, where it could be taken for an outage. */
export class CallbackFailed extends EverloopError {
  constructor(cause: unknown) {
    super("INVALID_TOOL", messageOf(cause), { cause });
  }
}

export class Effects {
  private readonly env = new Map<string, Json>();
  private readonly writes: ((tx: SqlTransaction) => unknown)[] = [];
  private readonly reminders = new Map<string, z.infer<typeof reminderSchema>>();
  private readonly unscheduled: string[] = [];
  private reply: string | undefined;

  constructor(private readonly call: OpenCall) {}

  get hasWrites(): boolean {
    return this.writes.length > 0;
  }

  context(run: Pick<ToolContext, "attempt" | "signal" | "progress">): ToolContext {
    const { scope, step, key } = this.call;
    const { db, memory } = scope.runtime;
    const { id: sessionId, userId } = scope.session;
    return {
      ...run,
      idempotencyKey: key,
      sessionId,
      userId,
      secrets: scope.secrets,
      memory: memory.forUser(userId, {
        sessionId: scope.rootId,
        turnId: step.turnId,
        idempotencyKey: key,
        timeZone: scope.env.get("timeZone"),
      }),
      env: {
        get: <T>(name: string) => (this.env.has(name) ? (this.env.get(name) as T) : scope.env.get<T>(name)),
        set: (name, value) => {
          const text = JSON.stringify(value ?? null);
          refuseIfTooLarge(text.length, `The value of "${name}"`);
          this.env.set(checked(idSchema, name, "The env key"), JSON.parse(text));
        },
      },
      commit: (write) => void this.writes.push(write),
      query: (...statement) => db.read((reader) => sqlOn(reader, db.dialect).query(...statement)),
      endTurn: (reply) => {
        this.reply = String(reply);
      },
      schedule: (reminder) => {
        if (scope.parent)
          throw new ToolError("A delegate's session ends with its task, so it cannot schedule a message");
        const id = `reminder-${digestOf(key, this.reminders.size).slice(0, 12)}`;
        this.reminders.set(id, checked(reminderSchema, reminder, "The scheduled message"));
        return id;
      },
      unschedule: (id) => void this.unscheduled.push(checked(idSchema, id, "The scheduled message's id")),
    };
  }

  /** Resolves to what the last `commit` callback returned. */
  async apply(tx: SessionTransaction): Promise<unknown> {
    const returned = this.hasWrites ? await this.runWrites(sqlOn(tx.queries, tx.dialect)) : undefined;
    await writeEnv(tx, Object.fromEntries(this.env));
    for (const [id, { text, at }] of this.reminders) {
      await enqueue(tx, { id, mode: "queue", input: { content: text }, dueAt: at });
      tx.emit(this.call.step.turnId, { type: "reminder.scheduled", messageId: id, dueAt: at.toISOString() });
    }
    for (const id of this.unscheduled) {
      const reminder = await findTurn(tx, id);
      if (reminder?.status === "scheduled") await stopTurn(tx, reminder, { outcome: "cancelled" });
      await updateWakeAt(tx);
    }
    const turn = this.reply === undefined ? undefined : await findTurn(tx, this.call.step.turnId);
    if (turn) {
      const response = [turn.progress?.ending?.response, this.reply].filter(Boolean).join("\n\n");
      await noteProgress(tx, turn, { ending: { outcome: "completed", response } });
    }
    return returned;
  }

  private async runWrites(sql: SqlTransaction): Promise<unknown> {
    const started: Promise<unknown>[] = [];
    let isOver = false;
    // A statement that the callback forgot to await must still finish, or fail, inside the transaction.
    const track = <T>(start: () => Promise<T>): Promise<T> => {
      const statement = isOver ? Promise.reject(new Error("This ctx.commit transaction has ended")) : start();
      statement.catch(() => {});
      started.push(statement);
      return statement;
    };
    const tx: SqlTransaction = {
      query: (...statement) => track(() => sql.query(...statement)),
      execute: (...statement) => track(() => sql.execute(...statement)),
    };
    const runAll = async (): Promise<unknown> => {
      let returned: unknown;
      for (const write of this.writes) returned = await write(tx);
      for (const statement of started) await statement;
      return returned;
    };
    let timer: NodeJS.Timeout | undefined;
    const tooSlow = new Error(
      `A ctx.commit callback held the database for ${COMMIT_TIMEOUT_MS / 1000} s. It may use only its tx`,
    );
    const deadline = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(reject, COMMIT_TIMEOUT_MS, tooSlow);
    });
    try {
      return await Promise.race([runAll(), deadline]);
    } catch (error) {
      isOver = true;
      const statements = await Promise.allSettled(started);
      throw statements.some((ran) => ran.status === "rejected" && ran.reason === error)
        ? error
        : new CallbackFailed(error);
    } finally {
      clearTimeout(timer);
      isOver = true;
      // None may still be on its way when the transaction rolls back, or it would land in the next one.
      await Promise.allSettled(started);
    }
  }
}
