import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { resolveSettings } from "../../dist/client/settings.js";
import { isRunning } from "../../dist/client/temporal/dev-server.js";
import { openTemporal } from "../../dist/client/temporal/index.js";
import { temporaryFolder } from "../support/database.js";

const serverOf = (home: string) => JSON.parse(readFileSync(join(home, "temporal/server.json"), "utf8"));
const eventually = { timeout: 60_000 };

async function open(home: string, options = {}) {
  const temporal = await openTemporal(resolveSettings({ home, ...options }));
  onTestFinished(() => temporal.close());
  return temporal;
}

async function startUser(home: string) {
  const child = spawn(process.execPath, [join(import.meta.dirname, "user.mjs")], {
    env: { ...process.env, EVERLOOP_HOME: home, OPENAI_API_KEY: "sk-private" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const [address] = await once(child.stdout, "data");
  return {
    address: String(address).trim(),
    async end(how: "close" | "exit" | "SIGKILL") {
      if (how === "SIGKILL") child.kill(how);
      else child.stdin.write(how);
      return (await exited)[0];
    },
  };
}

test("processes that start together share one server, which stops with the last of them", async () => {
  const home = join(temporaryFolder(), "my home ü");
  const [first, second, third] = await Promise.all([startUser(home), startUser(home), startUser(home)]);
  const server = serverOf(home);

  expect([first.address, second.address, third.address]).toEqual(Array(3).fill(`127.0.0.1:${server.port}`));
  expect(statSync(home).mode & 0o777).toBe(0o700);
  expect(await Promise.all([first.end("close"), second.end("close")])).toEqual([0, 0]);
  expect(isRunning(server)).toBe(true);
  expect(await third.end("close")).toBe(0);
  expect(isRunning(server)).toBe(false);
});

test("the server is found again after its parent was killed, and stops when its users exit without closing", async () => {
  const home = temporaryFolder();
  await (await startUser(home)).end("SIGKILL");
  const orphan = serverOf(home);

  const heirs = await Promise.all([startUser(home), startUser(home)]);
  expect(serverOf(home).pid).toBe(orphan.pid);
  await Promise.all(heirs.map((heir) => heir.end("exit")));
  await expect.poll(() => isRunning(orphan), eventually).toBe(false);
});

test.runIf(process.platform === "linux")("the server listens on loopback only and holds no keys", async () => {
  const home = temporaryFolder();
  const user = await startUser(home);
  const proc = `/proc/${serverOf(home).pid}`;
  const files = readdirSync(`${proc}/fd`).flatMap((fd) => {
    try {
      return [readlinkSync(`${proc}/fd/${fd}`)];
    } catch {
      return []; // Closed meanwhile.
    }
  });
  const hosts = [`${proc}/net/tcp`, `${proc}/net/tcp6`]
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, "utf8").split("\n"))
    .map((line) => line.trim().split(/\s+/))
    .filter((row) => row[3] === "0A" && files.includes(`socket:[${row[9]}]`))
    .map((row) => row[1].split(":")[0]);

  expect(new Set(hosts)).toEqual(new Set(["0100007F"]));
  expect(readFileSync(`${proc}/environ`, "utf8")).not.toContain("sk-private");
  await user.end("close");
});

test("a killed server comes back on its port with its data, with no call to prompt it and under one", async () => {
  const home = temporaryFolder();
  const temporal = await open(home);
  await temporal.call((client) => client.workflow.start("any", { workflowId: "kept", taskQueue: "nobody" }));
  const first = serverOf(home);

  process.kill(first.pid, "SIGKILL");
  await expect.poll(() => serverOf(home).pid, eventually).not.toBe(first.pid);
  process.kill(serverOf(home).pid, "SIGKILL");

  const { status } = await temporal.call((client) => client.workflow.getHandle("kept").describe());
  expect(status.name).toBe("RUNNING");
  expect(serverOf(home).port).toBe(first.port);
  expect((await fetch(`${temporal.uiUrl}`)).status).toBe(200);
});

test("a stopped server keeps its data, and moves when another program took its port and its process id", async () => {
  const home = temporaryFolder();
  const before = await open(home);
  await before.call((client) => client.workflow.start("any", { workflowId: "kept", taskQueue: "nobody" }));
  await before.close();
  const squatter = createServer().listen(serverOf(home).port, "127.0.0.1");
  const bystander = spawn("sleep", ["600"], { detached: true });
  onTestFinished(() => void [squatter.close(), bystander.kill()]);
  writeFileSync(join(home, "temporal/server.json"), JSON.stringify({ ...serverOf(home), pid: bystander.pid }));

  const after = await open(home);
  const { status } = await after.call((client) => client.workflow.getHandle("kept").describe());
  await after.close();

  expect(status.name).toBe("RUNNING");
  expect(after.connectionOptions.address).not.toBe(before.connectionOptions.address);
  expect(bystander.signalCode).toBeNull();
});

test("a copy of a home in use gets a server of its own", async () => {
  const [home, copy] = [temporaryFolder(), temporaryFolder()];
  const original = await open(home);
  cpSync(join(home, "temporal/server.json"), join(copy, "temporal/server.json"));

  expect((await open(copy)).connectionOptions.address).not.toBe(original.connectionOptions.address);
});

test("a missing program, a program that fails and an unusable home each name their remedy", async () => {
  const folder = temporaryFolder();
  const broken = join(folder, "broken");
  writeFileSync(broken, "#!/bin/sh\necho 'unknown flag: --db-filename' >&2\nexit 1\n", { mode: 0o755 });

  await expect(open(folder, { temporalBin: join(folder, "absent") })).rejects.toMatchObject({
    code: "TEMPORAL_NOT_INSTALLED",
    message: expect.stringContaining("EVERLOOP_TEMPORAL_BIN"),
  });
  await expect(open(folder, { temporalBin: broken })).rejects.toMatchObject({
    code: "TEMPORAL_UNAVAILABLE",
    message: expect.stringContaining("unknown flag: --db-filename"),
  });
  await expect(open(broken)).rejects.toMatchObject({
    code: "INVALID_SETTINGS",
    message: expect.stringContaining("EVERLOOP_HOME"),
  });
});
