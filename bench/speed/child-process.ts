import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Answer, Request } from "./child/serve.ts";
import type { Node } from "./set-up.ts";

const PATIENCE_MS = 120_000;
const EXIT_MS = 5000;

const childPath = (file: string): string => fileURLToPath(new URL(`child/${file}`, import.meta.url));

/** How to run a program on the benchmark's Node. It gets no keys, addresses or tracing switches from this shell. */
export function onNode(node: Node, home: string): { flags: string[]; env: NodeJS.ProcessEnv } {
  const { PATH, TMPDIR } = process.env;
  return {
    flags: node.sqliteAddon ? ["--require", childPath("sqlite-addon.cjs")] : [],
    env: {
      ...{ PATH, TMPDIR, HOME: home, NODE_ENV: "production", BENCH_SQLITE_ADDON: node.sqliteAddon },
      ...{ DO_NOT_TRACK: "1", LANGSMITH_TRACING: "false", OTEL_SDK_DISABLED: "true" },
    },
  };
}

type Method<Methods, Name extends keyof Methods> = Extract<Methods[Name], (...args: never[]) => unknown>;

/** A fresh process that runs one file of `child/`. Node strips the types itself, so no loader is measured. */
export class Child<Methods> {
  readonly #process: ChildProcess;
  readonly #pending = new Map<number, (answer: Omit<Answer, "id">) => void>();
  #lastId = 0;
  #output = "";
  #fate: string | undefined;

  constructor(node: Node, file: string, home: string, extraFlags: string[] = []) {
    const { flags, env } = onNode(node, home);
    this.#process = fork(childPath(file), {
      execPath: node.path,
      execArgv: [...flags, ...extraFlags, "--experimental-strip-types", "--disable-warning=ExperimentalWarning"],
      env,
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.#process.stderr?.on("data", (text) => {
      this.#output = (this.#output + text).slice(-2000);
    });
    this.#process.on("message", (answer: Answer) => this.#pending.get(answer.id)?.(answer));
    // A send to a process that has just died fails. Its end, below, tells the caller.
    this.#process.on("error", () => {});
    this.#process.on("close", (code, signal) => {
      this.#fate = `its process ended with ${signal ?? code}\n${this.#output}`;
      for (const settle of this.#pending.values()) settle({ error: this.#fate });
    });
  }

  call<Name extends keyof Methods & string>(
    method: Name,
    ...args: Parameters<Method<Methods, Name>>
  ): Promise<Awaited<ReturnType<Method<Methods, Name>>>> {
    if (this.#fate) return Promise.reject(new Error(this.#fate));
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      const settle = ({ value, error }: Omit<Answer, "id">): void => {
        clearTimeout(timer);
        this.#pending.delete(id);
        if (error === undefined) resolve(value as never);
        else reject(new Error(error));
      };
      const timer = setTimeout(
        () => settle({ error: `no answer in ${PATIENCE_MS / 1000} s\n${this.#output}` }),
        PATIENCE_MS,
      );
      this.#pending.set(id, settle);
      this.#process.send({ id, method, args } satisfies Request);
    });
  }

  /** Lets it exit by itself first, which writes its profile. */
  async stop(): Promise<void> {
    if (this.#process.exitCode !== null || this.#process.signalCode !== null) return;
    const timer = setTimeout(() => this.kill(), EXIT_MS);
    if (this.#process.connected) this.#process.disconnect();
    await once(this.#process, "exit");
    clearTimeout(timer);
  }

  kill(): void {
    this.#process.kill("SIGKILL");
  }
}
