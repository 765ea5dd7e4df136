import type { Client } from "@temporalio/client";
import type { Worker } from "@temporalio/worker";
import { type Activities, createActivities } from "../activities/index.js";
import { settleMemory } from "../activities/memory/settle-memory.js";
import { createContextCache } from "../activities/step/context-cache.js";
import { DeltaWriter } from "../activities/step/delta-writer.js";
import { Quarantine } from "../activities/step/quarantine.js";
import type { Runtime } from "../activities/step/runtime.js";
import { createSubtotals } from "../activities/step/spending.js";
import { delegateOf } from "../assistant/as-tool.js";
import type { Assistant } from "../assistant/assistant.js";
import { withSuccessors } from "../assistant/handoff-tool.js";
import type { Link } from "../client/link.js";
import { generate } from "../models/generate.js";
import { recordRenames, releaseSweep } from "../prisma/store/deployment.js";
import { discardAbandonedDrafts } from "../prisma/store/drafts.js";
import { listWorkers, removeWorker, reportWorker, WORKER_REPORT_MS } from "../prisma/store/workers.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import type { Loop } from "../workflows/loop/define-loop.js";
import { freeAllSteps } from "./liveness/free-steps.js";
import { Lease } from "./liveness/lease.js";
import type { WorkerSettings } from "./options.js";
import { EndSubscriptions } from "./outbox/end-subscriptions.js";
import { Subscribers } from "./outbox/index.js";
import { RateLimiter } from "./rate-limits.js";
import { retentionJobs } from "./sweep/retention.js";
import { RunSchedules } from "./sweep/run-schedules.js";
import { Sweep } from "./sweep/sweep.js";
import { WakeSessions } from "./sweep/wake-sessions.js";
import { Telemetry } from "./telemetry/index.js";

/** These assistants and all to which they delegate. */
function withDelegates(assistants: Assistant[]): Assistant[] {
  const all = new Set(withSuccessors(assistants));
  for (const assistant of all) for (const tool of assistant.tools) all.add(delegateOf(tool) ?? assistant);
  return [...all];
}

export function loopsOf(assistants: Assistant[]): Loop[] {
  const loops = [...new Set(withDelegates(assistants).flatMap(({ loop }) => loop ?? []))];
  const twice = loops.find((loop, index) => loops.findIndex(({ name }) => name === loop.name) < index);
  if (twice) throw new EverloopError("INVALID_LOOP", `Two loops are named "${twice.name}". Rename one.`);
  return loops;
}

/** Everloop's activities, and what they need around them, for as long as a Temporal worker runs them. */
export class Host {
  readonly activities: Activities;
  private readonly runtime: Runtime;
  private readonly telemetry: Telemetry;
  private readonly limiter: RateLimiter;
  private readonly subscribers: Subscribers;
  private readonly schedules: RunSchedules;
  private readonly lease: Lease;
  private readonly stopped = new AbortController();
  private sweep: Sweep | undefined;
  private reporter: NodeJS.Timeout | undefined;
  private reporting: Promise<void> | undefined;
  private deadline: NodeJS.Timeout | undefined;
  private closed: Promise<void> | undefined;
  private isCutOff = false;

  constructor(
    workerId: string,
    private readonly link: Link,
    private readonly settings: WorkerSettings,
  ) {
    const { db, memory, secretBox } = link;
    const { taskQueue } = link.settings;
    const { rateLimits } = settings;
    const assistants = withSuccessors(settings.assistants);
    const names = withDelegates(assistants).flatMap((assistant) => assistant.names);
    this.telemetry = new Telemetry(db, settings, new Set(names));
    this.limiter = new RateLimiter(rateLimits);
    this.subscribers = new Subscribers(link, settings);
    this.schedules = new RunSchedules(link, this.telemetry.log);
    this.runtime = {
      db,
      memory,
      assistants: new Map(assistants.flatMap((assistant) => assistant.names.map((name) => [name, assistant] as const))),
      workerId,
      taskQueue,
      activities: new Set(),
      contexts: createContextCache(),
      subtotals: createSubtotals(),
      deltas: new DeltaWriter(db),
      quarantine: new Quarantine(),
      slots: settings.concurrency,
      hookTimeoutMs: settings.hookTimeout,
      warn: (event, fields) => this.telemetry.log.write("warn", event, fields),
      usersOwedMemoryUpdate: new Set(),
      stopped: this.stopped.signal,
      runSchedule: (id) => this.schedules.onTime(id),
      openSecrets: (sealed) => secretBox.open(sealed),
      generate: (origin, request) =>
        this.limiter.run(request, () => this.telemetry.modelCall(origin, request, generate), origin.session.userId),
      runTool: (run, work) => this.telemetry.toolCall(run, work),
    };
    this.activities = createActivities(this.runtime);
    this.lease = new Lease(db, workerId, this.runtime.activities);
  }

  get monitorUrl(): string | undefined {
    return this.telemetry.monitor?.url;
  }

  async open(): Promise<void> {
    await this.telemetry.open();
    await recordRenames(this.runtime.db, withSuccessors(this.settings.assistants));
    await this.report();
    await this.lease.renew();
  }

  /** Tells clients and other workers, from now on, that this worker runs and what it has. */
  start(worker: Worker): void {
    const { db, workerId, taskQueue } = this.runtime;
    const { log } = this.telemetry;
    const drafts = { name: "discard drafts", run: () => discardAbandonedDrafts(db).then(() => false) };
    // The worker's own client, since a plugin's link is not told where Temporal is. A worker that replays has none.
    if (worker.client) {
      const jobs = [new WakeSessions(db, worker.client, log), this.schedules, drafts, new EndSubscriptions(db, log)];
      this.sweep = new Sweep(db, workerId, [...jobs, ...retentionJobs(this.link, this.settings.retention, log)], log);
      this.subscribers.start(log, this.stopped.signal);
      const { client } = worker;
      this.lease.keep((lost) => void this.takeOver(lost, client));
    }
    this.telemetry.monitor?.watch(worker);
    log.write("info", "worker.started", { workerId, taskQueue, monitorUrl: this.monitorUrl });
    this.reporter = setInterval(() => {
      this.reporting ??= this.reportAgain().finally(() => {
        this.reporting = undefined;
      });
    }, WORKER_REPORT_MS).unref();
  }

  /** From here, what no cancel reaches has `drainTimeout` to finish. */
  beginDrain(): void {
    if (this.deadline) return;
    this.telemetry.log.write("info", "worker.draining", { workerId: this.runtime.workerId });
    this.deadline = setTimeout(() => this.stopped.abort(), this.settings.drainTimeout);
    clearInterval(this.reporter);
    void this.sweep?.stop();
  }

  /** Does the memory updates that no workflow got to, and signs off. */
  close(): Promise<void> {
    this.closed ??= this.signOff();
    return this.closed;
  }

  private async takeOver(workerId: string, client: Client): Promise<void> {
    const { db, stopped } = this.runtime;
    const { log } = this.telemetry;
    try {
      await releaseSweep(db, workerId);
      log.write("warn", "worker.lost", { workerId, steps: await freeAllSteps(db, client, stopped) });
    } catch (error) {
      log.write("warn", "worker.lost", { workerId, error: messageOf(error) });
    }
  }

  private async signOff(): Promise<void> {
    const { db, usersOwedMemoryUpdate, workerId } = this.runtime;
    this.beginDrain();
    await this.reporting;
    // What fails here is still owed in the database, and the next worker does it.
    await Promise.allSettled([
      ...[...usersOwedMemoryUpdate].map((user) => settleMemory(this.runtime, user)),
      removeWorker(db, workerId),
      this.lease.end(),
      this.sweep?.stop(),
    ]);
    // Last, since the memory updates emit events too.
    await this.subscribers.finish();
    clearTimeout(this.deadline);
    await this.telemetry.close();
    this.telemetry.log.write("info", "worker.stopped", { workerId });
  }

  private async report(): Promise<void> {
    const { db, taskQueue, workerId } = this.runtime;
    const tools = withSuccessors(this.settings.assistants).map(({ name, tools }) => [
      name,
      tools.map((tool) => tool.name),
    ]);
    await reportWorker(db, { id: workerId, taskQueue, assistants: Object.fromEntries(tools) });
    await this.subscribers.report();
    if (this.limiter.isOn) this.limiter.shareWith((await listWorkers(db, taskQueue)).length);
  }

  /** Steps wait out an outage in silence, so this is where it is logged: once, however many they are. */
  private async reportAgain(): Promise<void> {
    const { log } = this.telemetry;
    try {
      await this.report();
      if (this.isCutOff) log.write("warn", "database.recovered");
      this.isCutOff = false;
    } catch (error) {
      if (!this.isCutOff) log.write("warn", "database.unavailable", { error: messageOf(error) });
      this.isCutOff = true;
    }
  }
}
