import { type ChildProcess, fork } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import pTimeout from "p-timeout";
import { EverloopError } from "../protocol/errors.js";
import { fileBeside } from "../protocol/file-beside.js";
import { requirePeer } from "../protocol/optional-peer.js";
import type { Pooling } from "./known-models.js";
import type { Patience } from "./model-calls.js";

export type Task = { name: "embedding"; pooling: Pooling } | { name: "reranking" };

export interface ModelSettings {
  /** A name on Hugging Face, or an absolute path. */
  source: string;
  task: Task;
  cacheDir: string | undefined;
}

export interface ModelRequest {
  id: number;
  texts: string[];
  /** What a reranking model compares each text with. */
  query: string | undefined;
}

export type ModelAnswer = { id: number; outputs: Float32Array[] } | { id: number; error: string };

const HUB_NAME = /^\w[\w.-]*\/\w[\w.-]*$/;
const LOAD_TIMEOUT_MS = 120_000;
const RELOAD_AFTER_MS = 30_000;

/**
 * A model in a process of its own. ONNX Runtime computes on the thread that calls it, which would stall
 * a worker's heartbeats, and a fault in native code would take the worker with it.
 */
export class LocalModel {
  /** Without a folder's path, which differs between machines that share a database. */
  readonly name: string;
  private readonly settings: ModelSettings;
  private readonly waiting = new Map<number, (answer: ModelAnswer) => void>();
  private child: ChildProcess | undefined;
  private loading: Promise<unknown> | undefined;
  private nextId = 0;
  private isClosed = false;

  /** @throws EverloopError `MISSING_DEPENDENCY`, or `INVALID_ARGUMENT` when `model` can be no model */
  constructor(model: string, task: Task, home: string | undefined) {
    const isFolder = existsSync(join(model, "config.json"));
    if (!isFolder && !HUB_NAME.test(model)) {
      throw new EverloopError(
        "INVALID_ARGUMENT",
        `The local ${task.name} model "${model}" is neither a folder with a config.json nor a name on Hugging Face of the form "owner/model".`,
      );
    }
    requirePeer("@huggingface/transformers", `A local ${task.name} model`);
    this.settings = { source: isFolder ? resolve(model) : model, task, cacheDir: home && join(home, "models") };
    this.name = isFolder ? basename(this.settings.source) : model;
  }

  /**
   * Starts the process, and downloads the model if need be. Resolves to `false` when that is still going on after
   * the time that `patience` allows. After a failure, rejects at once for a while.
   */
  async load({ hurried, timeoutMs, signal }: Partial<Patience> = {}): Promise<boolean> {
    this.loading ??= this.run([]).catch((error: unknown) => {
      this.stop();
      setTimeout(() => (this.loading = undefined), RELOAD_AFTER_MS).unref();
      throw error;
    });
    const milliseconds = (hurried && timeoutMs) || LOAD_TIMEOUT_MS;
    return (await pTimeout(this.loading, { milliseconds, signal, message: false })) !== undefined;
  }

  /** For each text its vector, or with a `query` its relevance as the last number. */
  async run(texts: string[], query?: string): Promise<Float32Array[]> {
    if (this.isClosed) throw new Error("The model was closed");
    const child = this.child ?? this.start();
    const id = this.nextId++;
    // Only a request keeps the program from ending.
    child.channel?.ref();
    child.ref();
    const answer = await new Promise<ModelAnswer>((settle) => {
      this.waiting.set(id, settle);
      child.send({ id, texts, query } satisfies ModelRequest);
    });
    this.waiting.delete(id);
    if (this.waiting.size === 0) {
      child.channel?.unref();
      child.unref();
    }
    if ("error" in answer) throw new Error(answer.error);
    return answer.outputs;
  }

  close(): void {
    this.isClosed = true;
    this.stop();
  }

  private start(): ChildProcess {
    const child = fork(
      /* turbopackIgnore: true */ fileBeside(import.meta.url, "local-model-process.js"),
      [JSON.stringify(this.settings)],
      {
        execArgv: [],
        serialization: "advanced",
        stdio: ["ignore", 2, 2, "ipc"],
      },
    );
    const lose = (error: string): void => {
      if (this.child === child) this.stop(error);
    };
    child.on("message", (answer: ModelAnswer) => this.waiting.get(answer.id)?.(answer));
    child.on("error", ({ message }) => lose(message));
    child.on("exit", (code, signal) => lose(`Its process ended with ${signal ?? `code ${code}`}`));
    this.child = child;
    return child;
  }

  private stop(error = "The model was stopped"): void {
    this.child?.kill("SIGKILL");
    this.child = undefined;
    for (const [id, settle] of this.waiting) settle({ id, error });
  }
}
