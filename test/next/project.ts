import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { onTestFinished } from "vitest";
import { freePort, LOOPBACK } from "../../client/temporal/ports.js";
import { root } from "../docs/markdown.js";
import { installPacked, userProject } from "../package/user-project.js";

export const NEXT = "node_modules/next/dist/bin/next";

/** A copy of examples/next with the packed package, and with `packages` in place of its own. */
export async function installExample(packages: string[] = []) {
  const project = userProject({ variables: { NEXT_TELEMETRY_DISABLED: "1", NODE_ENV: undefined } });
  const isSource = (path: string) => !/^(node_modules|\.next|\.env.*|package-lock\.json)$/.test(basename(path));
  cpSync(join(root, "examples/next"), project.cwd, { recursive: true, filter: isSource });
  await installPacked(project, packages);
  return project;
}

async function end(child: ChildProcess, signal: NodeJS.Signals) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  // The whole group, since `next dev` serves from a child.
  process.kill(-(child.pid as number), signal);
  await once(child, "exit");
}

/** Runs Node until the test ends. Resolves once it has printed what `ready` matches. */
export async function startNode(cwd: string, args: string[], variables: object, ready: RegExp) {
  const env = { ...process.env, NODE_ENV: undefined, NODE_PATH: undefined, NEXT_TELEMETRY_DISABLED: "1", ...variables };
  const child = spawn(process.execPath, args, { cwd, env, detached: true });
  // Not killed, so that the last user of an embedded Temporal stops it.
  onTestFinished(() => end(child, "SIGTERM"));
  let output = "";
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        output += text;
        if (ready.test(output)) resolve(undefined);
      });
    }
    child.on("exit", () => reject(new Error(output)));
  });
  return { kill: () => end(child, "SIGKILL") };
}

export async function startWeb(cwd: string, args: string[], variables: object) {
  const port = await freePort();
  const address = args[0] === NEXT ? ["--hostname", LOOPBACK] : [];
  const server = await startNode(
    cwd,
    [...args, ...address],
    { ...variables, PORT: port, HOSTNAME: LOOPBACK },
    /Ready in/,
  );
  return { ...server, url: `http://${LOOPBACK}:${port}` };
}
