import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PEERS = join(ROOT, "bench/peers");

export interface Node {
  path: string;
  version: string;
  /** better-sqlite3's addon for this Node, if the checkout's is for another. */
  sqliteAddon?: string;
}

/** Not under the home folder, where the user that runs PostgreSQL for root could not read it. */
function cached(name: string): string {
  const { uid } = userInfo();
  const folder = join(tmpdir(), `everloop-bench-${uid}`);
  fs.mkdirSync(folder, { recursive: true, mode: 0o755 });
  if (fs.lstatSync(folder).uid !== uid) throw new Error(`${folder} belongs to another user. Set TMPDIR to your own.`);
  return join(folder, name);
}

/** Returns the package's `bin` folder. */
function fromCondaForge(name: string, version: number, program: string, remedy: string): string {
  const prefix = cached(name);
  if (fs.existsSync(join(prefix, "bin", program))) return join(prefix, "bin");
  console.error(`Installing ${name} ${version} from conda-forge in ${prefix}…`);
  try {
    const args = ["create", "--yes", "--quiet", "--prefix", prefix, "-c", "conda-forge", `${name}=${version}`];
    execFileSync("micromamba", args, { stdio: ["ignore", 2, 2] });
  } catch {
    fs.rmSync(prefix, { recursive: true, force: true });
    throw new Error(`micromamba is missing or could not install ${name}. ${remedy}`);
  }
  return join(prefix, "bin");
}

function npm(node: string, cwd: string, ...args: string[]): void {
  const prefix = dirname(dirname(node));
  const headers = fs.existsSync(join(prefix, "include/node")) && { npm_config_nodedir: prefix };
  const env = { ...process.env, ...headers, JOBS: "max", PATH: dirname(node) + delimiter + process.env.PATH };
  execFileSync("npm", args, { cwd, env, stdio: ["ignore", 2, 2] });
}

export function versionOf(folder: string, name: string): string {
  return JSON.parse(fs.readFileSync(join(folder, "node_modules", name, "package.json"), "utf8")).version;
}

/** Compiles a copy of the better-sqlite3 that is installed in `folder`, once for each version and Node. */
function buildSqlite(node: string, folder: string): string {
  const abi = execFileSync(node, ["-p", "process.versions.modules"], { encoding: "utf8" }).trim();
  const addon = cached(`better-sqlite3-${versionOf(folder, "better-sqlite3")}-${abi}.node`);
  if (fs.existsSync(addon)) return addon;
  console.error("Compiling SQLite for the benchmark's Node, which takes about two minutes once…");
  const copy = fs.mkdtempSync(cached("build-"));
  try {
    fs.cpSync(join(folder, "node_modules/better-sqlite3"), copy, { recursive: true, dereference: true });
    npm(node, copy, "run", "build-release");
    fs.renameSync(join(copy, "build/Release/better_sqlite3.node"), addon);
  } finally {
    fs.rmSync(copy, { recursive: true, force: true });
  }
  return addon;
}

export function setUpNode(): Node {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major > 22 || (major === 22 && minor >= 12)) return { path: process.execPath, version: process.version };
  const remedy = "The peers need Node 22.12 or later: run the benchmark on such a Node, or install micromamba.";
  const path = join(fromCondaForge("nodejs", 24, "node", remedy), "node");
  const version = execFileSync(path, ["--version"], { encoding: "utf8" }).trim();
  return { path, version, sqliteAddon: buildSqlite(path, ROOT) };
}

/** No install script of theirs runs, so their SQLite addon is copied in. */
export function setUpPeers(node: Node): void {
  const stamp = join(PEERS, "node_modules/.installed");
  const lock = fs.readFileSync(join(PEERS, "package-lock.json"));
  const wanted = createHash("sha256").update(lock).update(node.version).digest("hex");
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === wanted) return;
  console.error("Installing the peers…");
  npm(node.path, PEERS, "ci", "--ignore-scripts", "--no-audit", "--no-fund");
  const addon = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";
  const isShared = !node.sqliteAddon && versionOf(PEERS, "better-sqlite3") === versionOf(ROOT, "better-sqlite3");
  fs.cpSync(isShared ? join(ROOT, addon) : buildSqlite(node.path, PEERS), join(PEERS, addon));
  fs.writeFileSync(stamp, wanted);
}

/** The folder that holds `initdb` and `pg_ctl`. */
export function setUpPostgres(): string {
  const remedy = "Set EVERLOOP_TEST_POSTGRES_BIN to the folder of PostgreSQL's initdb, or install micromamba.";
  return process.env.EVERLOOP_TEST_POSTGRES_BIN || fromCondaForge("postgresql", 18, "initdb", remedy);
}
