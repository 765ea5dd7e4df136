import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onNode } from "../child-process.ts";
import type { Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import { ROOT } from "../set-up.ts";
import { median } from "../statistics.ts";

export type StartResults = Partial<Record<Name, { helpMs: number; devMs: number; devAppMs: number }>>;

const PATIENCE_MS = 120_000;

/** Milliseconds until the command prints `ready`, after which it is stopped. Without `ready`, until it ends. */
async function timeCommand(rig: Rig, args: string[], ready?: string): Promise<number> {
  const { node, temporalBin } = rig.bench;
  const { flags, env } = onNode(node, rig.folder);
  const settings = { EVERLOOP_TEMPORAL_BIN: temporalBin, OPENAI_BASE_URL: await rig.modelUrl };
  const started = performance.now();
  const child = spawn(node.path, [...flags, join(ROOT, "dist/cli/main.js"), ...args], {
    cwd: rig.folder,
    env: { ...env, ...settings, EVERLOOP_HOME: join(rig.folder, "home") },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: PATIENCE_MS,
  });
  let output = "";
  let readyAt: number | undefined;
  const read = (text: Buffer): void => {
    output += text;
    if (!ready || readyAt || !output.includes(ready)) return;
    readyAt = performance.now();
    child.kill("SIGINT");
  };
  child.stdout.on("data", read);
  child.stderr.on("data", read);
  const [status] = await once(child, "close");
  if (ready ? !readyAt : status !== 0) throw new Error(`everloop ${args.join(" ")} failed: ${output}`);
  return (readyAt ?? performance.now()) - started;
}

export async function start(bench: Bench): Promise<StartResults> {
  if (!bench.names.includes("everloop")) return {};
  await using rig = new Rig(bench);
  const timeWarm = async (runs: number, args: string[], ready?: string): Promise<number> => {
    const all: number[] = [];
    while (all.length <= runs) all.push(await timeCommand(rig, args, ready));
    return median(all.slice(1));
  };
  const { help, dev } = bench.sizes.start;
  return {
    everloop: {
      helpMs: await timeWarm(help, ["--help"]),
      devMs: await timeWarm(dev, ["dev"], "Worker ready"),
      devAppMs: await timeWarm(dev, ["dev", join(ROOT, "bench/speed/contenders/dev-app.ts")], "Worker ready"),
    },
  };
}
