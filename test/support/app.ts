import { randomUUID } from "node:crypto";
import { Connection, Client as TemporalClient } from "@temporalio/client";
import {
  type Assistant,
  type AssistantOptions,
  connect,
  createAssistant,
  defineTool,
  type EverloopOptions,
  type Session,
  type SessionEvent,
  type StartOptions,
  startEverloop,
  type ToolOptions,
} from "everloop";
import {
  type Reply,
  type Script,
  type ScriptedModel,
  type ScriptedModelOptions,
  startScriptedModel,
} from "everloop/testing";
import { expect, inject, onTestFinished } from "vitest";
import { z } from "zod";
import { type dialects, freshDatabaseUrl } from "./database.js";
import { startProbe } from "./probe.js";
import { workerProcess } from "./worker-process.js";

interface Setting extends ScriptedModelOptions {
  model?: Script;
  dialect?: (typeof dialects)[number];
}

export function uniqueId(prefix = "session") {
  return `${prefix}-${randomUUID().slice(0, 8)}`;
}

/** A scripted model, an empty database and a task queue, all for one test. Everything closes when it ends. */
async function prepare({ model: script = () => "Hello.", dialect, ...modelOptions }: Setting) {
  const model = await startScriptedModel(script, modelOptions);
  onTestFinished(() => model.close());
  const settings = {
    databaseUrl: freshDatabaseUrl(dialect),
    taskQueue: uniqueId("queue"),
    temporal: { address: inject("temporalAddress") },
  };
  return {
    model,
    settings,
    /** Another client, which shares nothing with the worker but the database and Temporal. */
    async connect() {
      const client = await connect(settings);
      onTestFinished(() => client.close());
      return client;
    },
    /** Temporal's own client. */
    async temporal() {
      const connection = await Connection.connect(settings.temporal);
      onTestFinished(() => connection.close());
      return new TemporalClient({ connection });
    },
  };
}

export interface AppOptions extends Setting {
  /** Options of the one assistant, which is named "helper". Its memory is off unless these turn it on. */
  assistant?: Partial<AssistantOptions>;
  /** In place of that assistant. */
  assistants?: (provider: ScriptedModel["provider"]) => Assistant[];
  everloop?: Partial<EverloopOptions>;
}

/** Everloop with its worker in this process. */
export async function startApp({ assistant, assistants: build, everloop, ...setting }: AppOptions = {}) {
  const base = await prepare(setting);
  const { provider } = base.model;
  const retry = { initialDelay: 1, ...assistant?.retry };
  const assistants = build?.(provider) ?? [
    createAssistant({ name: "helper", model: "gpt-4o", provider, memory: false, ...assistant, retry }),
  ];
  const startWorker = async (options: Partial<EverloopOptions> = {}) => {
    const started = await startEverloop({ ...base.settings, assistants, drainTimeout: 100, ...everloop, ...options });
    onTestFinished(() => started.close());
    return started;
  };
  const client = await startWorker();
  const first = assistants[0] as Assistant;
  return {
    ...base,
    client,
    assistant: first,
    /** Another worker on the same queue and database. */
    startWorker,
    /** A new session of the first assistant. */
    session: (options?: StartOptions) => client.startSession(first, uniqueId(), options),
  };
}

export interface KillableOptions extends Setting {
  /** A module whose default export is `(provider) => Assistant[]`. The first must be named "helper". */
  module: URL;
  /** With `false`, no worker runs until `worker.start()`. */
  started?: boolean;
}

/** A client in this process, and a worker in another that the test can kill. Its tools report through `probe`. */
export async function startKillableApp({ module, started = true, ...setting }: KillableOptions) {
  const base = await prepare(setting);
  const probe = await startProbe();
  const newWorker = () =>
    workerProcess({ module, provider: base.model.provider, settings: base.settings, probe: probe.url });
  const [worker, client] = [newWorker(), await base.connect()];
  if (started) await worker.start();
  return {
    ...base,
    client,
    probe,
    worker,
    newWorker,
    session: (options?: StartOptions) => client.startSession("helper", uniqueId(), options),
  };
}

type EventOf<Type extends SessionEvent["type"]> = Extract<SessionEvent, { type: Type }>;

/** The first such event of a session or a turn, past or future. */
export async function eventOf<Type extends SessionEvent["type"]>(
  source: Pick<Session, "events">,
  type: Type,
  matches: (event: EventOf<Type>) => boolean = () => true,
) {
  for await (const event of source.events()) {
    if (event.type === type && matches(event as EventOf<Type>)) return event as EventOf<Type>;
  }
  return expect.unreachable(`The events ended without ${type}.`);
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** The text that a reader of these events ends up with. */
export function streamedText(events: SessionEvent[]) {
  const steps = new Map<string, string>();
  for (const event of events) {
    if (event.type !== "text.delta" && event.type !== "text.reset") continue;
    const step = `${event.turnId} ${event.step}`;
    steps.set(step, event.type === "text.reset" ? "" : (steps.get(step) ?? "") + event.text);
  }
  return [...steps.values()].join("");
}

/** A promise that the test settles. */
export function gate<T = void>() {
  let open: (value: T) => void = () => {};
  const opened = new Promise<T>((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** A tool with no arguments, unless `options` give it some. */
export function tool<Input extends z.ZodType = z.ZodObject>(
  name: string,
  run: ToolOptions<Input>["run"],
  options: Partial<ToolOptions<Input>> = {},
) {
  return defineTool({
    name,
    description: `The tool ${name}.`,
    input: z.object({}) as unknown as Input,
    run,
    ...options,
  });
}

/** A script that makes `first` its first reply to every message, and then repeats the tools' results. */
export function thenEcho(first: Reply): Script {
  return ({ step, toolResults }) => (step === 0 ? first : toolResults.join(" | "));
}

/** Has the session's workflow continue as new, and waits until it has. */
export async function rollOver(temporal: TemporalClient, sessionId: string) {
  const workflowId = `session/${sessionId}`;
  const { runId } = await temporal.workflow.getHandle(workflowId).describe();
  const run = temporal.workflow.getHandle(workflowId, runId, { followRuns: false });
  await run.signal("rollOver");
  await expect(run.result()).rejects.toMatchObject({ newExecutionRunId: expect.any(String) });
}
