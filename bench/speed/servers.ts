import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import pg from "pg";
import { type DevServer, launch } from "../../client/temporal/dev-server.js";
import { freePort, LOOPBACK } from "../../client/temporal/ports.js";

/** `tuned` is Everloop's embedded server. `stock` has Temporal's defaults, and also keeps its data in a file. */
export async function launchTemporal(bin: string, folder: string, kind: "tuned" | "stock"): Promise<DevServer> {
  mkdirSync(folder);
  const place = { folder, port: await freePort(), uiPort: await freePort() };
  if (kind === "tuned") return launch(bin, place);
  const args = [
    ...["server", "start-dev", "--ip", LOOPBACK, "--port", `${place.port}`, "--headless"],
    ...["--db-filename", join(folder, "temporal.db")],
    ...["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
  ];
  const child = spawn(bin, args, { env: { PATH: process.env.PATH, HOME: folder }, detached: true, stdio: "ignore" });
  child.unref();
  await once(child, "spawn");
  return { ...place, pid: child.pid as number };
}

/** The size of a workflow's history over all its runs, as the server counts it. */
export async function historyBytes(address: string, workflowId: string): Promise<number> {
  const connection = await Connection.connect({ address });
  const service = connection.workflowService;
  let [bytes, runId] = [0, ""];
  try {
    do {
      const run = { namespace: "default", execution: { workflowId, runId } };
      const { workflowExecutionInfo: info } = await service.describeWorkflowExecution(run);
      const { history } = await service.getWorkflowExecutionHistory({
        ...run,
        execution: info?.execution,
        maximumPageSize: 1,
      });
      bytes += Number(info?.historySizeBytes);
      runId = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? "";
    } while (runId);
    return bytes;
  } finally {
    await connection.close();
  }
}

const HEARTBEAT_LOOK_MS = 200;

/** What Temporal Cloud would bill for `work`: signals, activities, timers, and the heartbeats that reach the server. */
export async function countActions(address: string, workflowId: string, work: () => Promise<unknown>): Promise<number> {
  const connection = await Connection.connect({ address });
  const service = connection.workflowService;
  const run = { namespace: "default", execution: { workflowId } };
  const countInHistory = async (): Promise<number> =>
    ((await service.getWorkflowExecutionHistory(run)).history?.events ?? []).filter(
      (event) =>
        event.workflowExecutionSignaledEventAttributes ??
        event.activityTaskScheduledEventAttributes ??
        event.timerStartedEventAttributes ??
        event.markerRecordedEventAttributes,
    ).length;
  try {
    const before = await countInHistory();
    const heartbeats = new Set<string>();
    const done = work().then(() => true);
    while (!(await Promise.race([done, delay(HEARTBEAT_LOOK_MS, false)]))) {
      for (const { lastHeartbeatTime, lastStartedTime } of (await service.describeWorkflowExecution(run))
        .pendingActivities) {
        const at = JSON.stringify(lastHeartbeatTime);
        if (lastHeartbeatTime && at !== JSON.stringify(lastStartedTime)) heartbeats.add(at);
      }
    }
    await delay(HEARTBEAT_LOOK_MS);
    return (await countInHistory()) - before + heartbeats.size;
  } finally {
    await connection.close();
  }
}

export async function openWorkflows(address: string): Promise<number> {
  const connection = await Connection.connect({ address });
  try {
    const running = { namespace: "default", query: 'ExecutionStatus = "Running"' };
    return Number((await connection.workflowService.countWorkflowExecutions(running)).count);
  } finally {
    await connection.close();
  }
}

/** Resolves to the first value of the first row. */
export async function askPostgres(url: string, text: string): Promise<unknown> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query({ text, rowMode: "array" })).rows[0]?.[0];
  } finally {
    await client.end();
  }
}
