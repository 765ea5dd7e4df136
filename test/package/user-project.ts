import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { calls, startScriptedModel } from "everloop/testing";
import { expect } from "vitest";
import { root, samplesOf } from "../docs/markdown.js";
import { temporaryFolder } from "../support/database.js";

export const run = promisify(execFile);

/** Packs the build that the tests run on. Building again would pull it from under them. */
export async function pack() {
  const folder = temporaryFolder();
  const { stdout } = await run("npm", ["pack", "--ignore-scripts", "--json", "--pack-destination", folder], {
    cwd: root,
  });
  const [{ filename, files }] = JSON.parse(stdout);
  return { tarball: join(folder, filename), files: files.map(({ path }) => path) as string[] };
}

/** An empty project outside the checkout, with its own home. */
export function userProject({ variables = {}, manifest = {} } = {}) {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ type: "module", ...manifest }));
  const inherited = Object.entries(process.env).filter(([name]) => name !== "NODE_PATH");
  const env = { ...Object.fromEntries(inherited), EVERLOOP_HOME: join(cwd, "home"), ...variables };
  return {
    cwd,
    run: (program: string, args: string[], more = {}) => run(program, args, { cwd, env: { ...env, ...more } }),
  };
}

const SQLITE = "node_modules/better-sqlite3";
const SQLITE_ADDON = `${SQLITE}/build/Release/better_sqlite3.node`;

/** SQLite's addon is copied from the checkout, to spare a second compile. `npm run test:install` compiles it. */
export async function installPacked(project: ReturnType<typeof userProject>, packages: string[] = []) {
  const { version } = JSON.parse(readFileSync(join(root, SQLITE, "package.json"), "utf8"));
  await project.run("npm", ["pkg", "set", `overrides.better-sqlite3=${version}`]);
  const { tarball } = await pack();
  await project.run("npm", ["install", "--ignore-scripts", "--prefer-offline", "--no-audit", tarball, ...packages]);
  cpSync(join(root, SQLITE_ADDON), join(project.cwd, SQLITE_ADDON));
}

export async function expectToWork(project: ReturnType<typeof userProject>) {
  await using model = await startScriptedModel(({ step, toolResults }) =>
    step === 0 ? calls("get_weather", { city: "Paris" }) : `The tool said: ${toolResults[0]}`,
  );
  writeFileSync(join(project.cwd, "example.ts"), samplesOf("README.md")[0].code);

  const example = await project.run("node", ["--import", "tsx", "example.ts"], { OPENAI_BASE_URL: model.baseURL });
  expect(example.stdout).toMatch(/The tool said: .*Paris/);

  const sessions = await project.run(join(project.cwd, "node_modules/.bin/everloop"), ["sessions", "--json"]);
  expect(JSON.parse(sessions.stdout)).toHaveLength(1);

  const importAll = `
    const { exports } = (await import("node:module")).createRequire(process.cwd() + "/")("everloop/package.json");
    for (const path of Object.keys(exports)) if (!path.endsWith(".json")) await import("everloop" + path.slice(1));
    const { estimateTokens } = await import("everloop");
    for (const model of ["gpt-4", "gpt-4o"]) (await import("node:assert")).equal(estimateTokens("Hello there", model), 2);`;
  await project.run("node", ["--input-type=module", "--eval", importAll]);
  const onlyToBuild = ["prisma", "@prisma/client", "gpt-tokenizer"];
  expect(onlyToBuild.filter((name) => existsSync(join(project.cwd, "node_modules", name)))).toEqual([]);
}
