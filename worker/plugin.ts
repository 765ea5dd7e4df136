import { hostname } from "node:os";
import type { BundleOptions, BundlerPlugin, Worker, WorkerOptions, WorkerPlugin } from "@temporalio/worker";
import { HEARTBEAT_THROTTLE_MS } from "../activities/step/durable.js";
import { Link } from "../client/link.js";
import { randomId } from "../conversation/ids.js";
import { validate } from "../conversation/validate.js";
import { EverloopError } from "../protocol/errors.js";
import { markOf } from "../protocol/signals.js";
import { workflowBundle } from "./bundle.js";
import { Host, loopsOf } from "./host.js";
import { type EverloopOptions, everloopOptionsSchema, type WorkerSettings } from "./options.js";
import { joinDataConverter, joinWorkflows } from "./sharing.js";

/** Temporal tells a plugin when a worker has stopped, but not when it begins to. */
const STATE_POLL_MS = 200;
const TEMPORAL_DEFAULT_SLOTS = 100;

/**
 * Temporal's 5 s timer on workflow code also fires in a process that was frozen, and Node then aborts (nodejs/node#38503).
 * Only other people's workflow code can need it. The SDK does not list this option, so a test holds it to that.
 */
const NO_DEADLOCK_TIMER = { isolateExecutionTimeout: "24 days" };

/** Adds Everloop's workflow and activities to one Temporal worker, and holds what they need while it runs. */
export class EverloopPlugin implements WorkerPlugin, BundlerPlugin {
  readonly name = "everloop";
  readonly workerId = `${process.pid}@${hostname()}/${randomId().slice(0, 6)}`;
  // Private to the language, because Temporal's debug log prints a worker's plugins, and the settings hold keys.
  readonly #settings: WorkerSettings;
  readonly #borrowed: Link | undefined;
  #link: Link | undefined;
  #host: Host | undefined;

  constructor(settings: WorkerSettings, link?: Link) {
    this.#settings = settings;
    this.#borrowed = link;
  }

  /** Where `/metrics`, `/healthz` and `/readyz` are served, once the worker is created with `monitorPort` set. */
  get monitorUrl(): string | undefined {
    return this.#host?.monitorUrl;
  }

  configureBundler(options: BundleOptions): BundleOptions {
    return joinWorkflows(options, loopsOf(this.#settings.assistants));
  }

  async configureWorker(options: WorkerOptions): Promise<WorkerOptions> {
    const settings = this.#settings;
    if (this.#link) throw invalid("This everloopPlugin belongs to another worker. Make one for each worker.");
    const isAlone = !options.workflowsPath && !options.workflowBundle;
    const loops = loopsOf(settings.assistants);
    const bundle = isAlone ? await workflowBundle(loops) : options.workflowBundle;
    this.#link = this.#borrowed ?? (await Link.open({ ...settings, taskQueue: options.taskQueue }));
    try {
      this.#host = new Host(this.workerId, this.#link, { ...settings, concurrency: activitySlotsOf(options) });
      const { activities } = this.#host;
      const taken = Object.keys(activities).filter((name) => name in (options.activities ?? {}));
      if (taken.length > 0) throw invalid(`Everloop has activities named ${taken.join(", ")} too. Rename yours.`);
      await this.#host.open();
      return {
        maxHeartbeatThrottleInterval: HEARTBEAT_THROTTLE_MS,
        // How long a killed worker's sessions wait for it before any other worker may take them.
        stickyQueueScheduleToStartTimeout: "1s",
        shutdownGraceTime: settings.drainTimeout,
        ...(isAlone && loops.length === 0 && NO_DEADLOCK_TIMER),
        ...options,
        // Temporal shows it with each running activity, which ties that to this worker's lease.
        identity: [options.identity, this.workerId, markOf(this.#link.db.deploymentId)].filter(Boolean).join(" "),
        workflowBundle: bundle,
        activities: { ...options.activities, ...activities },
        dataConverter: joinDataConverter(options.dataConverter, this.#link.settings.encryptionKeys),
      };
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async runWorker(worker: Worker, run: (worker: Worker) => Promise<void>): Promise<void> {
    const host = this.#host;
    if (!this.#borrowed && worker.client) this.#link?.borrowTemporal(worker.client);
    host?.start(worker);
    const watch = setInterval(() => worker.getState() !== "RUNNING" && host?.beginDrain(), STATE_POLL_MS);
    try {
      await run(worker);
    } finally {
      clearInterval(watch);
      await this.close();
    }
  }

  /** Happens by itself when the worker stops. Call it for a worker that was created and is never run. */
  async close(): Promise<void> {
    await this.#host?.close();
    if (!this.#borrowed) await this.#link?.close();
  }
}

/** A tuner may change their number at any time, so under one there is nothing fixed to share among users. */
function activitySlotsOf({ tuner, maxConcurrentActivityTaskExecutions }: WorkerOptions): number {
  return tuner ? Number.POSITIVE_INFINITY : (maxConcurrentActivityTaskExecutions ?? TEMPORAL_DEFAULT_SLOTS);
}

function invalid(message: string): EverloopError {
  return new EverloopError("INVALID_SETTINGS", message);
}

/** The worker's own options decide these. */
const WORKERS_OWN = ["taskQueue", "temporal", "temporalBin", "concurrency", "activityInterceptors"] as const;

export type PluginOptions = Omit<EverloopOptions, (typeof WORKERS_OWN)[number]>;

/**
 * For the `plugins` of your own `Worker.create`, and of `bundleWorkflowCode` if you bundle ahead of time.
 * Clients then `connect` with that worker's task queue.
 * @example
 * import { Worker } from "@temporalio/worker";
 *
 * const plugins = [everloopPlugin({ assistants: [assistant] })];
 * const worker = await Worker.create({ taskQueue: "orders", workflowsPath: "/app/workflows.js", plugins });
 * await worker.run();
 * @throws EverloopError `INVALID_SETTINGS`
 */
export function everloopPlugin(options: PluginOptions): EverloopPlugin {
  const misplaced = WORKERS_OWN.filter((name) => Object.hasOwn(options ?? {}, name));
  if (misplaced.length > 0) {
    throw invalid(`everloopPlugin takes no ${misplaced.join(" or ")}. The options of Worker.create decide that.`);
  }
  return new EverloopPlugin(
    validate(everloopOptionsSchema, options, "INVALID_SETTINGS", "An option of everloopPlugin"),
  );
}
