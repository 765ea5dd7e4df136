// What a tool asks for through `ctx`. It is held here until the transaction that stores the tool's result,
// or its next checkpoint.

import type { z } from "zod";
import type { Assistant } from "../../assistant/assistant.js";
import { ToolError } from "../../assistant/define-tool.js";
import type { ToolContext } from "../../assistant/tool-context.js";
import { digestOf } from "../../conversation/ids.js";
import { describeIssues, idSchema, refuseIfTooLarge } from "../../conversation/validate.js";
import { noteChange, noteEnvChanges } from "../../prisma/store/changes.js";
import { updateHandover } from "../../prisma/store/handover.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { measureEnv, writeEnv } from "../../prisma/store/sessions.js";
import { findTurn } from "../../prisma/store/turns.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import { toJson } from "../../protocol/to-json.js";
import { noteProgress } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";
import type { Checkpoints } from "./checkpoints.js";
import { FileChanges } from "./file-changes.js";
import type { OpenCall } from "./open-call.js";
import { changeReminders, onceSchema, type Reminder, repeatingSchema } from "./reminders.js";
import { CarriedError, UserWrites, userQuery } from "./user-sql.js";

const MEGABYTES = LIMITS.contentBytes / 2 ** 20;
const ENV_FULL = `A session's env holds at most ${MEGABYTES} MB. Set old values to null, or keep large data in a table.`;
const USES = {
  commit: LIMITS.callWrites,
  "env.set": LIMITS.callWrites,
  unschedule: LIMITS.callWrites,
  schedule: LIMITS.callReminders,
};

/** A retry would pass the same value, so the model is told at once. */
function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new ToolError(`${what} is not valid. ${describeIssues(parsed.error)}.`);
}

function checkedSuccessor({ runtime, session, turn }: TurnScope, name: string): string {
  if (session.parentId !== null)
    throw new ToolError("A delegate or a background call cannot hand the conversation over");
  if (session.loop?.turnId === turn.id) throw new ToolError("A custom loop is running, and cannot be handed over");
  const { allowed } = session.handover ?? {};
  const isAllowed = ({ names }: Assistant): boolean => !allowed || names.some((one) => allowed.includes(one));
  const successor = runtime.assistants.get(name);
  if (!successor) throw new ToolError(`No assistant is named "${name}". Add it to startEverloop({ assistants }).`);
  if (!isAllowed(successor)) throw new ToolError(`This user may not use "${name}". Go on without handing over.`);
  return successor.name;
}

/** What one transaction is to store. */
class Pending {
  readonly env = new Map<string, Json>();
  readonly writes: UserWrites;
  readonly reminders = new Map<string, Reminder>();
  readonly unscheduled: string[] = [];
  reply: string | undefined;
  successor: string | undefined;
  private readonly uses = new Map<keyof typeof USES, number>();
  bytes = 0;

  constructor(
    private readonly call: OpenCall,
    newEnv: ReadonlyMap<string, Json>,
  ) {
    this.writes = new UserWrites(call.scope, { kind: "tool", name: call.step.name, newEnv });
  }

  /** Resolves to what the last `commit` callback returned. */
  async apply(tx: SessionTransaction): Promise<unknown> {
    const returned = await this.writes.run(tx);
    if (tx.session.background) tx.alsoInParent((parent) => this.changeSession(parent));
    else await this.changeSession(tx);
    return returned;
  }

  private async changeSession(tx: SessionTransaction): Promise<void> {
    const { turnId } = this.call.scope.context;
    await noteEnvChanges(tx, turnId, this.env.keys());
    await this.storeEnv(tx);
    if (this.successor) {
      await noteChange(tx, turnId, "assistant");
      updateHandover(tx, { next: this.successor });
    }
    await changeReminders(tx, this.call.scope, this.reminders, this.unscheduled);
    const turn = this.reply === undefined ? undefined : await findTurn(tx, this.call.step.turnId);
    if (turn) {
      const response = [turn.progress?.ending?.response, this.reply].filter(Boolean).join("\n\n");
      await noteProgress(tx, turn, { ending: { outcome: "completed", response } });
    }
  }

  /** Every step reads the whole `env`, so it must not grow without end. */
  private async storeEnv(tx: SessionTransaction): Promise<void> {
    if (this.env.size === 0) return;
    const before = await measureEnv(tx);
    await writeEnv(tx, Object.fromEntries(this.env));
    if ((await measureEnv(tx)) <= Math.max(before, LIMITS.contentBytes)) return;
    throw new CarriedError(new ToolError(`The tool ran, but nothing of it was stored. ${ENV_FULL}`));
  }

  countUse(member: keyof typeof USES): void {
    const uses = (this.uses.get(member) ?? 0) + 1;
    if (uses > USES[member]) {
      throw new ToolError(
        `One call can use ctx.${member} at most ${USES[member]} times. Do the work in several calls.`,
      );
    }
    this.uses.set(member, uses);
  }

  countBytes(text: string): void {
    this.bytes += Buffer.byteLength(text);
    if (this.bytes <= LIMITS.contentBytes) return;
    throw new ToolError(`One call can store at most ${MEGABYTES} MB through ctx.env and ctx.schedule. Store less.`);
  }
}

export class Effects {
  /** All that this attempt has set, stored or not. */
  readonly env = new Map<string, Json>();
  private pending: Pending;
  private readonly fileChanges: FileChanges;

  constructor(
    private readonly call: OpenCall,
    private readonly checkpoints: Checkpoints,
  ) {
    this.pending = new Pending(call, this.env);
    this.fileChanges = new FileChanges(call.scope, checkpoints);
  }

  get hasWrites(): boolean {
    return this.pending.writes.callbacks.length > 0;
  }

  context(run: Pick<ToolContext, "attempt" | "signal" | "progress">): ToolContext {
    const { scope, key } = this.call;
    const { db, memory } = scope.runtime;
    const { sessionId, userId, turnId } = scope.context;
    return {
      ...run,
      idempotencyKey: key,
      callId: key,
      turnId,
      sessionId,
      userId,
      secrets: scope.secrets,
      files: this.fileChanges.files,
      memory: memory.forUser(userId, {
        sessionId: scope.rootId,
        turnId: scope.root.turn.id,
        familyId: scope.root.session.familyId,
        idempotencyKey: key,
        timeZone: scope.env.get("timeZone"),
      }),
      env: {
        get: <T>(name: string) => (this.env.has(name) ? (this.env.get(name) as T) : scope.env.get<T>(name)),
        set: (name, value) => {
          const text = JSON.stringify(toJson(value));
          // A value that replaces another takes its place in the count.
          if (this.pending.env.has(name)) this.pending.bytes -= Buffer.byteLength(JSON.stringify(this.env.get(name)));
          else this.pending.countUse("env.set");
          this.pending.countBytes(text);
          this.env.set(checked(idSchema, name, "The env key"), JSON.parse(text));
          this.pending.env.set(name, this.env.get(name) as Json);
        },
      },
      commit: (write) => {
        this.pending.countUse("commit");
        this.pending.writes.callbacks.push(write);
      },
      lastCheckpoint: this.checkpoints.inherited,
      checkpoint: (value) => this.checkpoints.save(value, () => this.takePending()),
      query: userQuery(db, userId, run.signal),
      endTurn: (reply) => {
        if (scope.session.background) throw new ToolError("A background call has no turn to end. Return its result");
        refuseIfTooLarge(Buffer.byteLength(String(reply)), "The reply");
        this.pending.reply = String(reply);
      },
      handOff: (name) => {
        this.pending.successor = checkedSuccessor(scope, name);
      },
      schedule: (reminder) => this.addReminder(onceSchema, reminder),
      repeat: (reminder) => this.addReminder(repeatingSchema, reminder),
      unschedule: (id) => {
        this.pending.countUse("unschedule");
        this.pending.unscheduled.push(checked(idSchema, id, "The scheduled message's id"));
      },
    };
  }

  /** Resolves to what the last `commit` callback returned. */
  async apply(tx: SessionTransaction): Promise<unknown> {
    await this.fileChanges.apply(tx);
    return this.pending.apply(tx);
  }

  private addReminder(schema: z.ZodType<Reminder>, reminder: unknown): string {
    const { scope } = this.call;
    if (scope.parent && !scope.session.background)
      throw new ToolError("A delegate's session ends with its task, so it cannot schedule a message");
    const id = `reminder-${digestOf(this.call.key, this.checkpoints.number, this.pending.reminders.size).slice(0, 20)}`;
    const valid = checked(schema, reminder, "The scheduled message");
    this.pending.countUse("schedule");
    this.pending.countBytes(valid.text);
    this.pending.reminders.set(id, valid);
    return id;
  }

  private takePending(): Pending["apply"] {
    const taken = this.pending;
    this.pending = new Pending(this.call, this.env);
    const applyFiles = this.fileChanges.take();
    return (tx) => applyFiles(tx).then(() => taken.apply(tx));
  }
}
