import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { temporaryFolder } from "../support/database.js";

const { resolve } = createRequire(import.meta.url);
const EVERYTHING = resolve("@modelcontextprotocol/server-everything/dist/index.js");
export const FILESYSTEM = resolve("@modelcontextprotocol/server-filesystem/dist/index.js");

const preload = (code: string) => ["--import", `data:text/javascript,${encodeURIComponent(code)}`];

/** server-everything over stdio. It writes down its pid, so that a test can kill it. */
export async function overStdio() {
  const file = join(temporaryFolder(), "pid");
  const args = preload(`import fs from "node:fs"; fs.writeFileSync(${JSON.stringify(file)}, String(process.pid))`);
  const pid = () => Number(readFileSync(file, "utf8"));
  return {
    options: { command: process.execPath, args: [...args, EVERYTHING, "stdio"] },
    pid,
    // The client starts it again.
    restart: async () => void process.kill(pid(), "SIGKILL"),
  };
}

// The server has no setting for its address, and would listen on every interface.
const ON_LOOPBACK = preload(`import { Server } from "node:net";
  const { listen } = Server.prototype;
  Server.prototype.listen = function (port) {
    return listen.call(this, Number(port), "127.0.0.1", () => console.log(this.address().port));
  };`);

/** server-everything over Streamable HTTP. */
export async function overHttp() {
  async function start(port: string) {
    const child = spawn(process.execPath, [...ON_LOOPBACK, EVERYTHING, "streamableHttp"], {
      env: { PORT: port },
      stdio: ["ignore", "pipe", "ignore"],
    });
    const exited = once(child, "exit");
    const stop = async () => void (child.kill("SIGKILL") && (await exited));
    onTestFinished(stop);
    const listening = new Promise<string>((found) =>
      createInterface(child.stdout).on("line", (line) => /^\d+$/.test(line) && found(line)),
    );
    return { port: await listening, stop };
  }
  let server = await start("0");
  return {
    options: { url: `http://127.0.0.1:${server.port}/mcp` },
    stop: () => server.stop(),
    async restart() {
      await server.stop();
      server = await start(server.port);
    },
  };
}
