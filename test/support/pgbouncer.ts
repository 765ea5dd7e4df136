import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { freePort, isListening, LOOPBACK } from "../../client/temporal/ports.js";
import { temporaryFolder } from "./database.js";
import { owner } from "./postgres-server.js";

/** Debian installs it outside most users' PATH. Tests that need it are skipped without it. */
export const pgbouncer = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find(existsSync);

/** PgBouncer on its stock settings and `settings`. Resolves to `databaseUrl` by way of it. */
export async function startPgBouncer(databaseUrl: string, settings: Record<string, string>) {
  const [url, folder, port] = [new URL(databaseUrl), temporaryFolder(), await freePort()];
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, "users"), `"${url.username}" "${url.password}"\n`);
  const all = {
    listen_addr: LOOPBACK,
    listen_port: port,
    unix_socket_dir: "",
    auth_type: "trust",
    auth_file: "users",
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  writeFileSync(
    join(folder, "ini"),
    ["[databases]", `* = host=${url.hostname} port=${url.port}`, "[pgbouncer]", ...lines].join("\n"),
  );
  const child = spawn(pgbouncer as string, ["ini"], { ...owner, cwd: folder, stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  await expect.poll(() => isListening(port), { timeout: 30_000 }).toBe(true);
  url.host = `${LOOPBACK}:${port}`;
  return url.href;
}
