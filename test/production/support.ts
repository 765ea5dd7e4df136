import { Client, Connection } from "@temporalio/client";
import { msToTs } from "@temporalio/common/time";
import type { LogEntry } from "everloop";
import { inject, onTestFinished } from "vitest";
import { uniqueId } from "../support/app.js";

export async function freshNamespace() {
  const connection = await Connection.connect({ address: inject("temporalAddress") });
  onTestFinished(() => connection.close());
  const namespace = uniqueId("namespace");
  const workflowExecutionRetentionPeriod = msToTs("1d");
  await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod });
  return { namespace, plain: new Client({ connection, namespace }) };
}

export function recordedLog() {
  const entries: LogEntry[] = [];
  return { entries, onLog: (entry: LogEntry) => void entries.push(entry) };
}

/** Every string and every payload in a workflow's history, as one text. */
export async function historyText(temporal: Client, workflowId: string) {
  const textsIn = (value: unknown): string[] => {
    if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
    return typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [String(value)];
  };
  return textsIn(await temporal.workflow.getHandle(workflowId).fetchHistory()).join("\n");
}
