import type { Client } from "@temporalio/client";
import { historyToJSON } from "@temporalio/common/proto-utils";

/** They name the recording machine, and replay does not read them. */
const LOCAL_FIELDS = new Set(["identity", "stackTrace", "normalName"]);

/** The session's last run and all that it continued from, as JSON. */
export async function historyText({ workflow }: Client, sessionId: string) {
  const workflowId = `session/${sessionId}`;
  const runs = [];
  let runId: string | undefined;
  do {
    const history = await workflow.getHandle(workflowId, runId).fetchHistory();
    runs.unshift(JSON.parse(historyToJSON(history)));
    runId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
  } while (runId);
  return JSON.stringify({ workflowId, runs }, (key, value) => {
    if (LOCAL_FIELDS.has(key)) return undefined;
    return key === "taskQueue" && value?.kind?.includes?.("STICKY") ? { ...value, name: "sticky" } : value;
  });
}
