import type { Client as TemporalClient } from "@temporalio/client";
import { defineTool, type LogEntry, type ToolOptions } from "everloop";
import { calls, type ScriptedRequest, says } from "everloop/testing";
import { z } from "zod";

const input = z.object({});

export function simpleTool(name: string, run: ToolOptions<typeof input>["run"], more: { maxAttempts?: number } = {}) {
  return defineTool({ name, description: "A tool of this test.", input, run, ...more });
}

/** A model that calls the tool once, then repeats its result. */
export function callsThenEchoes(name: string) {
  return ({ step, toolResults }: ScriptedRequest) => (step === 0 ? calls(name, {}) : says(toolResults.join()));
}

export function recordedLog() {
  const entries: LogEntry[] = [];
  return { entries, onLog: (entry: LogEntry) => void entries.push(entry) };
}

/** Every string and every payload in a workflow's history, as one text. */
export async function historyText(temporal: TemporalClient, workflowId: string) {
  const textsIn = (value: unknown): string[] => {
    if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
    return typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [String(value)];
  };
  return textsIn(await temporal.workflow.getHandle(workflowId).fetchHistory()).join("\n");
}
