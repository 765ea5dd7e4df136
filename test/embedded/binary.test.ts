import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { download, findTemporalBin } from "../../dist/client/temporal/binary.js";
import { temporaryFolder } from "../support/database.js";

afterEach(() => vi.unstubAllEnvs());

function program(path: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, "#!/bin/sh\n", { mode: 0o755 });
  return path;
}

test("Temporal's CLI is taken from the setting, then from PATH, then from an earlier install", () => {
  const folder = temporaryFolder();
  vi.stubEnv("PATH", join(folder, "bin"));
  vi.stubEnv("XDG_CACHE_HOME", folder);
  expect(findTemporalBin()).toBeUndefined();

  const installed = program(join(folder, "everloop/temporal"));
  expect(findTemporalBin()).toBe(installed);
  const onPath = program(join(folder, "bin/temporal"));
  expect(findTemporalBin()).toBe(onPath);
  expect(findTemporalBin(installed)).toBe(installed);
});

test("a download asks for this platform's archive and unpacks the program", async () => {
  const source = dirname(program(join(temporaryFolder(), "temporal")));
  const archive = execFileSync("tar", ["-cz", "temporal"], { cwd: source });
  const asked: string[] = [];
  const server = createServer(({ url = "", headers }, response) => {
    asked.push(url);
    if (url.startsWith("/gone")) response.statusCode = 503;
    const index = { archiveUrl: `http://${headers.host}/archive`, fileToExtract: "temporal" };
    response.end(url === "/archive" ? archive : JSON.stringify(index));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;

  expect(readFileSync(await download(`${origin}/cli?sdk=1`, temporaryFolder()), "utf8")).toBe("#!/bin/sh\n");
  expect(asked[0]).toMatch(/^\/cli\?sdk=1&platform=(linux|darwin)&arch=(amd64|arm64)&format=tar.gz$/);
  await expect(download(`${origin}/gone?sdk=1`, temporaryFolder())).rejects.toThrow("answered 503");
});
