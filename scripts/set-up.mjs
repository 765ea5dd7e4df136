// Brings a fresh clone to a built package, and skips what is already done. It runs before any dependency exists.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const BUILD_STAMP = "dist/.built";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function fail(message) {
  console.error(message);
  process.exit(1);
}

async function step(title, [program, ...args]) {
  console.error(`${title}…`);
  const started = Date.now();
  const ticker = setInterval(
    () => console.error(`  still at it, ${Math.round((Date.now() - started) / 1000)} s`),
    20_000,
  );
  const child = spawn(program, args, { stdio: ["ignore", 2, 2] });
  const [status] = await once(child, "exit");
  clearInterval(ticker);
  if (status !== 0) fail(`${title} failed. Mend the cause above, and run the command again.`);
}

function npm(...args) {
  const script = process.env.npm_execpath;
  return /npm-cli\.js$/.test(script ?? "") ? [process.execPath, script, ...args] : ["npm", ...args];
}

function hasDependencies() {
  if (!existsSync("node_modules/.package-lock.json")) return false;
  const installed = readJson("node_modules/.package-lock.json").packages;
  return Object.entries(readJson("package-lock.json").packages).every(
    ([path, wanted]) => !path || wanted.optional || wanted.devOptional || installed[path]?.version === wanted.version,
  );
}

/** Also false after a change of Node's major version. */
function sqliteLoads() {
  return spawnSync(process.execPath, ["-e", "new (require('better-sqlite3'))(':memory:')"]).status === 0;
}

/** A folder's own time counts, because that is all that a deleted file leaves. */
function lastChange(path) {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.mtimeMs ?? 0;
  return Math.max(stats.mtimeMs, ...readdirSync(path).map((name) => lastChange(join(path, name))));
}

function isBuilt() {
  const sources = [...readJson("tsconfig.json").include, "console", "scripts", "tsconfig.json", "package-lock.json"];
  return lastChange(BUILD_STAMP) > Math.max(...sources.map(lastChange));
}

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) fail(`Everloop needs Node 20.19 or later. This is ${process.version}.`);

// A linked node_modules belongs to another checkout.
if (!lstatSync("node_modules", { throwIfNoEntry: false })?.isSymbolicLink()) {
  // Only SQLite needs its install script.
  if (!hasDependencies()) await step("Installing dependencies", npm("ci", "--include=dev", "--ignore-scripts"));
  if (!sqliteLoads()) {
    await step("Preparing SQLite (about two minutes where it has to be compiled)", npm("rebuild", "better-sqlite3"));
    if (!sqliteLoads()) fail('SQLite does not load. Allow install scripts, and run "npm rebuild better-sqlite3".');
  }
}

if (!isBuilt()) {
  await step("Building", [process.execPath, "scripts/build.mjs"]);
  writeFileSync(BUILD_STAMP, "");
}
