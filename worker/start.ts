import { NativeConnection, Worker } from "@temporalio/worker";
import pTimeout from "p-timeout";
import { Client } from "../client/client.js";
import { Link } from "../client/link.js";
import { validate } from "../conversation/validate.js";
import { type EverloopOptions, everloopOptionsSchema, type WorkerSettings } from "./options.js";
import { EverloopPlugin } from "./plugin.js";
import { drainOnSigterm } from "./signals.js";
import { installTemporalRuntime } from "./telemetry/temporal-log.js";

/** How long after its timeout a drain may still wait for Temporal or the database before the process ends anyway. */
const LAST_WORDS_MS = 5000;

interface RunningWorker {
  monitorUrl: string | undefined;
  drain(): Promise<void>;
}

/** Resolves once the worker polls. */
async function startWorker(link: Link, settings: WorkerSettings): Promise<RunningWorker> {
  installTemporalRuntime(settings);
  const { connectionOptions, namespace } = await link.ownTemporal();
  const connection = await NativeConnection.connect(connectionOptions);
  const plugin = new EverloopPlugin(settings, link);
  try {
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue: link.settings.taskQueue,
      interceptors: { activity: settings.activityInterceptors },
      maxConcurrentActivityTaskExecutions: settings.concurrency,
      maxCachedWorkflows: 500,
      // One thread runs them all. A fresh worker that took more replays at once would time out on every one.
      maxConcurrentWorkflowTaskExecutions: 16,
      plugins: [plugin],
    });
    // Left unhandled on purpose: a worker that has died must end its process, so that it is started again.
    const stopped = worker.run().finally(() => connection.close());
    return {
      monitorUrl: plugin.monitorUrl,
      async drain(): Promise<void> {
        if (worker.getState() === "RUNNING") worker.shutdown();
        await Promise.allSettled([stopped]);
      },
    };
  } catch (error) {
    await plugin.close();
    await connection.close();
    throw error;
  }
}

/** A client with a worker in the same process. */
export class Everloop extends Client {
  /** Where `/metrics`, `/healthz` and `/readyz` are served, if `monitorPort` is set. */
  readonly monitorUrl: string | undefined;
  readonly #drain: () => Promise<void>;
  readonly #ignoreSigterm: () => void;
  #closed: Promise<void> | undefined;

  constructor(link: Link, { monitorUrl, drain }: RunningWorker, drainTimeout: number) {
    super(link);
    this.monitorUrl = monitorUrl;
    this.#drain = drain;
    // The client stays open, or the program's pending waits would reject and end it with a stack trace.
    this.#ignoreSigterm = drainOnSigterm(() =>
      pTimeout(drain(), { milliseconds: drainTimeout + LAST_WORDS_MS, message: false }),
    );
  }

  /** Lets running steps finish, then lets go of everything, so that the process can exit. Sessions go on elsewhere. */
  override close(): Promise<void> {
    this.#closed ??= this.#drain()
      .then(() => super.close())
      .finally(this.#ignoreSigterm);
    return this.#closed;
  }
}

/**
 * Starts a worker for `assistants`, with the database and Temporal that it needs, and returns a client.
 * SIGTERM drains the worker and ends the process. A program that listens for it calls `close()` instead.
 * @example
 * await using everloop = await startEverloop({ assistants: [assistant] });
 * const session = await everloop.startSession(assistant, "ticket-42");
 * console.log((await session.processMessage("Hello")).response);
 * @throws EverloopError when the settings are wrong, or when the database or Temporal cannot be reached.
 */
export async function startEverloop(options: EverloopOptions): Promise<Everloop> {
  const settings = validate(everloopOptionsSchema, options, "INVALID_SETTINGS", "An option of startEverloop");
  const link = await Link.open(settings);
  try {
    return new Everloop(link, await startWorker(link, settings), settings.drainTimeout);
  } catch (error) {
    await link.close();
    throw error;
  }
}
