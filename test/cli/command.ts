import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

export const MAIN = join(import.meta.dirname, "../../dist/cli/main.js");

export interface Place {
  cwd?: string;
  env?: Record<string, string | undefined>;
}

/** A running program whose output a test can wait for. */
export function start(program: string, args: string[], { cwd, env }: Place = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  let unread = "";
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
      unread += text;
      child.emit("output");
    });
  }
  const ended = once(child, "close").then(([status]) => ({ status, ...output }));
  return {
    child,
    ended,
    type: (text: string) => void child.stdin.write(text),
    /** Waits for `text`, after whatever was last waited for. */
    async prints(text: string) {
      while (!unread.includes(text)) {
        const more = await Promise.race([once(child, "output"), ended.then(() => undefined)]);
        if (!more && !unread.includes(text))
          throw new Error(`It ended without "${text}":\n${output.stdout}${output.stderr}`);
      }
      unread = unread.slice(unread.indexOf(text) + text.length);
    },
  };
}

export function everloop(args: string[], place: Place & { input?: string | Buffer } = {}) {
  const { child, ended } = start(process.execPath, [MAIN, ...args], place);
  child.stdin.end(place.input);
  return ended;
}

/** util-linux's `script` gives a program a real terminal. */
export const hasTerminal = process.platform === "linux";

export function startOnTerminal(command: string[], place: Place) {
  const quoted = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  return start("script", ["--quiet", "--return", "--command", `exec ${quoted}`, "/dev/null"], place);
}
