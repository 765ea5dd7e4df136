import { hostname } from "node:os";
import type { Assistant } from "../activities/assistant.js";
import { LiveContexts } from "../activities/context/live-contexts.js";
import { type Activities, createActivities } from "../activities/index.js";
import type { Runtime } from "../activities/runtime.js";
import { settleMemory } from "../activities/session/settle-memory.js";
import { delegateOf } from "../activities/tools/as-tool.js";
import { DeltaWriter } from "../activities/turn/delta-writer.js";
import type { Link } from "../client/link.js";
import { randomId } from "../conversation/ids.js";
import { removeWorker, reportWorker, WORKER_REPORT_MS } from "../prisma/store/workers.js";
import { EverloopError } from "../workflows/errors.js";
import type { Loop } from "../workflows/loop/define-loop.js";

/** These assistants and all to which they delegate. */
function withDelegates(assistants: Assistant[]): Assistant[] {
  const all = new Set(assistants);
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
  readonly id = `${process.pid}@${hostname()}/${randomId().slice(0, 6)}`;
  readonly activities: Activities;
  private readonly runtime: Runtime;
  private readonly stopped = new AbortController();
  private reporter: NodeJS.Timeout | undefined;
  private reporting: Promise<void> = Promise.resolve();

  constructor(
    { db, memory, settings }: Link,
    private readonly assistants: Assistant[],
  ) {
    this.runtime = {
      db,
      memory,
      assistants: new Map(assistants.map((assistant) => [assistant.name, assistant])),
      workerId: this.id,
      taskQueue: settings.taskQueue,
      contexts: new LiveContexts(),
      deltas: new DeltaWriter(db),
      memoryDebtors: new Set(),
      stopped: this.stopped.signal,
    };
    this.activities = createActivities(this.runtime);
  }

  /** Tells clients and other workers, from now on, that this worker runs and what it has. */
  async start(): Promise<void> {
    await this.report();
    this.reporter = setInterval(() => {
      // A missed report is made up for by the next.
      this.reporting = this.report().catch(() => {});
    }, WORKER_REPORT_MS).unref();
  }

  /** Waits for `drained`, then does the memory updates that no workflow got to. After `timeoutMs` it lets go. */
  async stop(drained: Promise<unknown>, timeoutMs: number): Promise<void> {
    const { db, memoryDebtors } = this.runtime;
    const deadline = setTimeout(() => this.stopped.abort(), timeoutMs);
    clearInterval(this.reporter);
    await Promise.allSettled([drained, this.reporting]);
    // What fails here is still owed in the database, and the next worker does it.
    await Promise.allSettled([
      ...[...memoryDebtors].map((user) => settleMemory(this.runtime, user)),
      removeWorker(db, this.id),
    ]);
    clearTimeout(deadline);
  }

  private report(): Promise<void> {
    const { db, taskQueue } = this.runtime;
    const tools = this.assistants.map(({ name, tools }) => [name, tools.map((tool) => tool.name)]);
    return reportWorker(db, { id: this.id, taskQueue, assistants: Object.fromEntries(tools) });
  }
}
