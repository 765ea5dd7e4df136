// Starts schedules' runs: when Temporal says that it is time, and in the sweep when it has not.
import { setTimeout as delay } from "node:timers/promises";
import type { WorkflowAccess } from "../../client/ownership.js";
import { announceRun } from "../../client/schedules.js";
import { refreshCopy } from "../../client/temporal-schedules.js";
import { namesOf } from "../../prisma/store/deployment.js";
import { takeOccurrence } from "../../prisma/store/schedule-runs.js";
import {
  findSchedule,
  lockSchedule,
  markStale,
  type ScheduleRecord,
  scheduleTable,
  staleTable,
} from "../../prisma/store/schedules.js";
import { hasAssistant, listWorkers } from "../../prisma/store/workers.js";
import type { Log } from "../telemetry/log.js";
import type { SweepJob } from "./sweep.js";

/** How long Temporal has to start an occurrence by itself. */
const GRACE_MS = 5000;
/** How far Temporal's clock may be ahead of the database's before an occurrence is left to the sweep. */
const SKEW_MS = 500;
const RETRY_MS = 60_000;
const BATCH_SIZE = 100;

type Due = Pick<ScheduleRecord, "id" | "assistant" | "taskQueue">;

export class RunSchedules implements SweepJob {
  readonly name = "run schedules";

  constructor(
    private readonly link: WorkflowAccess,
    private readonly log: Log,
  ) {}

  /** The activity of the workflow that a Temporal Schedule starts. */
  async onTime(id: string): Promise<void> {
    const { db, settings } = this.link;
    const schedule = await db.read((queries) => findSchedule({ queries }, id));
    if (schedule?.taskQueue !== settings.taskQueue) {
      // It is left over from a database that was restored or replaced.
      await db.write((queries) => markStale({ queries }, [{ taskQueue: settings.taskQueue, id }]));
      return;
    }
    const early = (schedule.nextAt?.getTime() ?? 0) - db.now().getTime();
    if (early > 0 && early < SKEW_MS) await delay(early + 1);
    await this.take(this.link, id);
  }

  async run(signal: AbortSignal): Promise<boolean> {
    const { db } = this.link;
    const temporal: WorkflowAccess["temporal"] = async () => {
      const { namespace, call } = await this.link.temporal();
      return { namespace, call: (work) => call((client) => client.withAbortSignal(signal, () => work(client))) };
    };
    const failures: unknown[] = [];
    const eachOf = async <Item>(items: Item[], work: (item: Item) => Promise<void>): Promise<boolean> => {
      for (const item of items) if (!signal.aborted) await work(item).catch((error) => failures.push(error));
      return items.length === BATCH_SIZE;
    };

    const overdue = { nextAt: { below: new Date(db.now().getTime() - GRACE_MS) } };
    const schedules = await db.read((queries) =>
      scheduleTable.pick(
        { queries },
        ["id", "assistant", "taskQueue"],
        overdue,
        `ORDER BY next_at LIMIT ${BATCH_SIZE}`,
      ),
    );
    const hasMoreRuns = await eachOf(schedules, async (schedule) => {
      const taskQueue = await this.rehome(schedule);
      await this.take({ db, temporal, settings: { taskQueue } }, schedule.id);
    });

    const marks = await db.read((queries) =>
      staleTable.select({ queries }, { dueAt: { below: db.now() } }, `ORDER BY due_at LIMIT ${BATCH_SIZE}`),
    );
    const hasMoreMarks = await eachOf(marks, async (mark) => {
      const { dueAt: _dueAt, ...key } = mark;
      // First, so that one which Temporal refuses holds up no other.
      await db.write((queries) =>
        staleTable.update({ queries }, key, { dueAt: new Date(db.now().getTime() + RETRY_MS) }),
      );
      await refreshCopy({ db, temporal }, mark);
    });
    if (failures.length > 0) throw failures[0];
    return hasMoreRuns || hasMoreMarks;
  }

  /** Temporal has not started it, so its copy is made again, on a task queue that has the assistant. Resolves to that. */
  private async rehome({ id, assistant, taskQueue: own }: Due): Promise<string> {
    const { db } = this.link;
    const names = await db.read((queries) => namesOf({ queries }, assistant));
    const queues = (await listWorkers(db))
      .filter((worker) => hasAssistant(worker, names))
      .map(({ taskQueue }) => taskQueue);
    const taskQueue = queues.includes(own) ? own : (queues[0] ?? own);
    await db.write(async (queries) => {
      if ((await lockSchedule({ queries }, id))?.taskQueue !== own) return;
      await scheduleTable.update({ queries }, { id }, { taskQueue });
      await markStale(
        { queries },
        [...new Set([own, taskQueue])].map((taskQueue) => ({ taskQueue, id })),
      );
    });
    this.log.write("warn", "schedule.overdue", { scheduleId: id, taskQueue });
    return taskQueue;
  }

  private async take(access: WorkflowAccess, scheduleId: string): Promise<void> {
    const { run, skip } = (await takeOccurrence(access.db, scheduleId)) ?? {};
    if (skip) this.log.write("warn", "schedule.skipped", { scheduleId, reason: skip.reason, dueAt: skip.at });
    if (!run) return;
    this.log.write("info", "schedule.ran", { scheduleId, sessionId: run.session.id, turnId: run.signal.stored.id });
    await announceRun(access, run);
  }
}
