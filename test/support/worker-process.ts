import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

interface Options {
  module: URL;
  provider: object;
  settings: object;
  probe: string;
}

/** A worker in a process of its own. It is killed when the test ends. */
export function workerProcess({ probe, ...options }: Options) {
  let child: ChildProcess | undefined;
  const end = async (signal: NodeJS.Signals) => {
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    const exited = once(child, "exit");
    child.kill(signal);
    await exited;
  };
  onTestFinished(() => end("SIGKILL"));

  const worker = {
    async start() {
      child = fork(new URL("./worker-main.js", import.meta.url), [JSON.stringify(options)], {
        execArgv: [],
        env: { ...process.env, EVERLOOP_TEST_PROBE: probe },
      });
      const failed = once(child, "exit").then(([code]) => Promise.reject(new Error(`The worker exited with ${code}.`)));
      await Promise.race([once(child, "message"), failed]);
    },
    kill: () => end("SIGKILL"),
    /** Drains it. */
    stop: () => end("SIGTERM"),
    signal: (signal: NodeJS.Signals) => child?.kill(signal),
    exited: () => once(child as ChildProcess, "exit"),
    async crashAndRestart() {
      await worker.kill();
      await worker.start();
    },
  };
  return worker;
}
