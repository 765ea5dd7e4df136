import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { loadDotenv } from "../../dist/cli/dotenv.js";
import { temporaryFolder } from "../support/database.js";
import { everloop } from "./command.js";

afterEach(() => vi.unstubAllEnvs());

test("--help loads no dependency but the argument parser", async () => {
  const { status, stdout, stderr } = await everloop(["--help"], { env: { NODE_DEBUG: "esm" } });

  expect(status).toBe(0);
  expect(stdout).toContain("chat [options] [session]");
  expect(new Set(stderr.match(/(?<=node_modules\/)[\w@-]+/g))).toEqual(new Set(["commander"]));
});

test("wrong arguments exit with 2 and say what is right", async () => {
  const [typo, missing, limit] = await Promise.all([
    everloop(["histroy", "s1"]),
    everloop(["send", "s1"]),
    everloop(["sessions", "--limit", "many"]),
  ]);

  expect(typo).toMatchObject({ status: 2, stderr: expect.stringContaining("Did you mean history?") });
  expect(missing).toMatchObject({ status: 2, stderr: expect.stringContaining("missing required argument 'text'") });
  expect(limit).toMatchObject({ status: 2, stderr: expect.stringContaining("Use a whole number") });
});

test("an app that is absent, broken or empty, and dev with no model, each name the cause", async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "broken.ts"), 'const port: number = 1;\nthrow new Error("No settings file");\n');
  writeFileSync(join(cwd, "empty.mjs"), "export const assistants = [];\n");

  const [absent, broken, empty, keyless] = await Promise.all([
    ...["absent.ts", "broken.ts", "empty.mjs"].map((app) => everloop(["worker", app], { cwd })),
    everloop(["dev"], { cwd }),
  ]);

  expect(absent).toMatchObject({ status: 2, stderr: expect.stringContaining("There is no file at") });
  expect(broken).toMatchObject({ status: 1, stderr: expect.stringMatching(/No settings file\n.*broken.ts:2/) });
  expect(empty).toMatchObject({ status: 1, stderr: expect.stringContaining("export default { assistants") });
  expect(keyless).toMatchObject({ status: 1, stderr: expect.stringMatching(/^MISSING_API_KEY/) });
});

test("with automatic migration off, doctor fails until migrate has run, and never prints a key", async () => {
  const env = { EVERLOOP_HOME: temporaryFolder(), EVERLOOP_MIGRATE: "false", OPENAI_API_KEY: "sk-private-key" };

  const before = await everloop(["doctor"], { env });
  await everloop(["migrate"], { env });
  const after = await everloop(["doctor"], { env });

  expect(before).toMatchObject({ status: 1, stdout: expect.stringMatching(/Database +failed .*everloop migrate/) });
  expect(after).toMatchObject({ status: 0, stdout: expect.stringMatching(/Database +ok .*\nTemporal +ok +embedded/) });
  expect(after.stdout).not.toContain("sk-private-key");
});

const DOTENV = 'FIRST=één\n\n  # KEPT=commented out\nexport SECOND = "two words" # why\nKEPT=from the file\n';

test.each([
  ["UTF-8", Buffer.from(DOTENV)],
  ["a byte order mark and CRLF", Buffer.from(`\uFEFF${DOTENV.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", Buffer.from(`\uFEFF${DOTENV}`, "utf16le")],
  ["Windows-1252", Buffer.from(DOTENV, "latin1")],
])("a .env saved with %s fills the variables that are not set", async (_, bytes) => {
  const file = join(temporaryFolder(), ".env");
  writeFileSync(file, bytes);
  for (const [name, value] of Object.entries({ FIRST: undefined, SECOND: "", KEPT: "set" })) vi.stubEnv(name, value);

  await loadDotenv(file);

  expect([process.env.FIRST, process.env.SECOND, process.env.KEPT]).toEqual(["één", "two words", "set"]);
});
