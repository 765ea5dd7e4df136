import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { HEARTBEAT_MS } from "../activities/durable.js";
import { Client } from "../client/client.js";
import { Link } from "../client/link.js";
import { validate } from "../conversation/validate.js";
import { workflowBundle } from "./bundle.js";
import { Host, loopsOf } from "./host.js";
import { type EverloopOptions, everloopOptionsSchema, type WorkerSettings } from "./options.js";

function installRuntime(): void {
  try {
    // No shutdown signals: they would stop the worker and leave the process running.
    Runtime.install({ logger: new DefaultLogger("WARN"), shutdownSignals: [] });
  } catch {
    // The process has installed its own.
  }
}

/** Resolves, once the worker polls, to the function that drains it. */
async function startWorker(
  link: Link,
  { assistants, concurrency, drainTimeout, activityInterceptors }: WorkerSettings,
): Promise<() => Promise<void>> {
  installRuntime();
  const bundle = await workflowBundle(loopsOf(assistants));
  const { connectionOptions, namespace, dataConverter } = await link.temporal();
  const connection = await NativeConnection.connect(connectionOptions);
  const host = new Host(link, assistants);
  try {
    await host.start();
    const worker = await Worker.create({
      connection,
      namespace,
      dataConverter,
      taskQueue: link.settings.taskQueue,
      identity: host.id,
      workflowBundle: bundle,
      activities: host.activities,
      interceptors: { activity: activityInterceptors },
      maxConcurrentActivityTaskExecutions: concurrency,
      maxCachedWorkflows: 500,
      maxHeartbeatThrottleInterval: HEARTBEAT_MS,
      // How long a killed worker's sessions wait for it before any other worker may take them.
      stickyQueueScheduleToStartTimeout: "2s",
      shutdownGraceTime: drainTimeout,
    });
    // Left unhandled on purpose: a worker that has died must end its process, so that it is started again.
    const running = worker.run();
    return async () => {
      if (worker.getState() === "RUNNING") worker.shutdown();
      await host.stop(running, drainTimeout);
      await connection.close();
    };
  } catch (error) {
    await host.stop(Promise.resolve(), 0);
    await connection.close();
    throw error;
  }
}

/** A client with a worker in the same process. */
export class Everloop extends Client {
  #closed: Promise<void> | undefined;

  constructor(
    link: Link,
    private readonly drain: () => Promise<void>,
  ) {
    super(link);
  }

  /** Lets running steps finish, then lets go of everything, so that the process can exit. Sessions go on elsewhere. */
  override close(): Promise<void> {
    this.#closed ??= this.drain().finally(() => super.close());
    return this.#closed;
  }
}

/**
 * Starts a worker for `assistants`, with the database and Temporal that it needs, and returns a client.
 * @throws EverloopError when the settings are wrong, or when the database or Temporal cannot be reached.
 */
export async function startEverloop(options: EverloopOptions): Promise<Everloop> {
  const settings = validate(everloopOptionsSchema, options, "INVALID_SETTINGS", "An option of startEverloop");
  const link = await Link.open(settings);
  try {
    return new Everloop(link, await startWorker(link, settings));
  } catch (error) {
    await link.close();
    throw error;
  }
}
