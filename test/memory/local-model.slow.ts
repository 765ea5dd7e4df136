// With a real model, which is downloaded from Hugging Face: npm run test:embeddings
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { connect } from "everloop/client";
import { afterAll, expect, test } from "vitest";
import { dialects, freshDatabaseUrl } from "../support/database.js";
import { contents } from "./support.js";

const MODEL = "Xenova/all-MiniLM-L6-v2";
const DARK_MODE = "User prefers dark mode for all apps";
const FACTS = [DARK_MODE, "User is allergic to peanuts", "User has a golden retriever", "User works as a nurse"];
const home = mkdtempSync(join(tmpdir(), "everloop-models-"));
afterAll(() => rmSync(home, { recursive: true }));

const open = (local: string, databaseUrl = freshDatabaseUrl("sqlite")) =>
  connect({ home, databaseUrl, embeddings: { local } });

test.for(dialects)("a fact is found by its meaning alone, from the first search on, on %s", async (dialect) => {
  await using client = await open(MODEL, freshDatabaseUrl(dialect));
  const memory = client.memory("ada");
  for (const fact of FACTS) await memory.add(fact);

  expect(contents(await memory.search("night theme"))).toEqual([DARK_MODE]);
  expect(contents(await memory.search("Which dog?"))).toEqual(["User has a golden retriever"]);
  expect(await memory.search("the capital of Peru")).toEqual([]);

  // By words alone these tie with it, and the newest would come first.
  for (const liking of ["metric units", "window seats", "tea to coffee"]) await memory.add(`User prefers ${liking}`);
  expect(contents(await memory.search("interface preferences"))[0]).toBe(DARK_MODE);
});

test("a model is loaded from a folder, and again after its process is killed", async () => {
  await using client = await open(join(home, "models", MODEL));
  const memory = client.memory("ada");
  await memory.add(DARK_MODE);
  expect(contents(await memory.search("night theme"))).toEqual([DARK_MODE]);

  const child = execFileSync("pgrep", ["-P", String(process.pid), "-f", "local-model-process"], { encoding: "utf8" });
  process.kill(Number(child), "SIGKILL");
  await expect.poll(async () => contents(await memory.search("night theme")), { timeout: 60_000 }).toEqual([DARK_MODE]);
});

test("a model that does not load is reported, and search goes by words", async () => {
  mkdirSync(join(home, "broken"));
  writeFileSync(join(home, "broken", "config.json"), "{}");
  await using client = await open(join(home, "broken"));
  const warned = once(process, "warning");
  await client.memory("ada").add(DARK_MODE);

  expect(contents(await client.memory("ada").search("dark"))).toEqual([DARK_MODE]);
  expect(String(await warned)).toMatch(/"broken" failed \(.+\)\. Memory is searched by words alone/);
});

test("a program says that it loads the model, and ends without closing its client", async () => {
  const script = `import { connect } from "everloop/client";
    const memory = (await connect()).memory("ada");
    await memory.add(${JSON.stringify(DARK_MODE)});
    console.log((await memory.search("night theme"))[0].content);`;
  const env = { ...process.env, EVERLOOP_HOME: home, EVERLOOP_LOCAL_EMBEDDINGS: MODEL };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    env,
  });

  expect(stdout).toBe(`${DARK_MODE}\n`);
  expect(stderr).toContain(`Loading the embedding model ${MODEL}`);
});
