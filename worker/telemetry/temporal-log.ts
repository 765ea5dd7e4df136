import { DefaultLogger, Runtime, type LogEntry as TemporalEntry } from "@temporalio/worker";
import { LRUCache } from "lru-cache";
import { preview } from "../../conversation/text.js";
import { messageOf } from "../../protocol/errors.js";
import { WORKFLOW_ID_PREFIX } from "../../protocol/signals.js";
import { Log, type LogEntry, type LogSettings } from "./log.js";

/** What follows from a cancel, a rollover, an erase or a restart, and needs nobody's attention. */
const EXPECTED = /not found (on completion|when completing)|already completed/i;
/** Every poller says this, again and again, while the server is away. */
const UNREACHABLE = /^gRPC call|network error|while polling|code: Unavailable/i;
const REPEAT_AFTER_MS = 30_000;
const DETAIL_LENGTH = 500;

function relayTo(log: Log): (entry: TemporalEntry) => void {
  const recent = new LRUCache<string, true>({ max: 1, ttl: REPEAT_AFTER_MS });
  return ({ level, message, meta = {} }) => {
    const { workflowId, activityType, error } = meta;
    const detail = error === undefined ? undefined : preview(messageOf(error), DETAIL_LENGTH);
    const isSession = typeof workflowId === "string" && workflowId.startsWith(WORKFLOW_ID_PREFIX);
    const sessionId = isSession ? workflowId.slice(WORKFLOW_ID_PREFIX.length) : undefined;
    const fields = { sessionId, activity: activityType, message, error: detail };

    if (level === "INFO" || EXPECTED.test(message)) return log.write("debug", "temporal.said", fields);
    if (UNREACHABLE.test(message)) {
      if (recent.has("unreachable")) return;
      recent.set("unreachable", true);
      return log.write("warn", "temporal.unavailable", fields);
    }
    const stack = error instanceof Error ? error.stack : undefined;
    log.write(level.toLowerCase() as LogEntry["level"], "temporal.said", { ...fields, stack });
  };
}

/** Sends what Temporal's SDK has to say to Everloop's log. The process's first worker decides how. */
export function installTemporalRuntime(settings: LogSettings): void {
  const log = new Log(settings);
  try {
    Runtime.install({
      // Never DEBUG, at which the SDK prints a worker's options.
      logger: new DefaultLogger(log.shows("debug") ? "INFO" : "WARN", relayTo(log)),
      telemetryOptions: { logging: { filter: { core: "WARN", other: "ERROR" }, forward: {} } },
      // They would stop the worker and leave the process running.
      shutdownSignals: [],
    });
  } catch {
    // The process has installed its own.
  }
}
