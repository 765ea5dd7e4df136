import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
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
