import { execFile } from "node:child_process";
import { accessSync, chmodSync, constants, copyFileSync, mkdirSync, mkdtempSync, renameSync, statSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { fetchOptionsFor } from "../../conversation/proxy.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";

const run = promisify(execFile);
const INSTALL_TIMEOUT_MS = 300_000;
const SUFFIX = process.platform === "win32" ? ".exe" : "";
const OFFICIAL_DOWNLOAD = "https://temporal.download/cli/default?sdk-name=sdk-typescript&sdk-version=1.28.0";
const REMEDY =
  "Install it (https://docs.temporal.io/cli, or `brew install temporal`), name it in EVERLOOP_TEMPORAL_BIN, or set TEMPORAL_ADDRESS to use another server.";

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name + SUFFIX)).find(isProgram);
}

/** Outside every home, so that one install serves them all. */
function installPath(): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "everloop", `temporal${SUFFIX}`);
}

/** Temporal's CLI, if it is already on this machine. */
export function findTemporalBin(configured?: string): string | undefined {
  if (!configured) return onPath("temporal") ?? [installPath()].find(isProgram);
  const found = isProgram(configured) ? resolve(configured) : onPath(configured);
  if (found) return found;
  throw new EverloopError(
    "TEMPORAL_NOT_INSTALLED",
    `EVERLOOP_TEMPORAL_BIN (or temporalBin) is ${configured}, which is not a program. Correct it, or unset it to have Temporal's CLI found or installed.`,
  );
}

async function fromCondaForge(micromamba: string, folder: string): Promise<string> {
  const prefix = join(folder, "conda");
  await run(micromamba, ["create", "--yes", "--quiet", "--prefix", prefix, "-c", "conda-forge", "temporalio-cli"], {
    timeout: INSTALL_TIMEOUT_MS,
  });
  return join(prefix, "bin", `temporal${SUFFIX}`);
}

/** Downloads as Temporal's SDKs do: `index` names the archive for this platform. Returns the program's path. */
export async function download(index: string, folder: string): Promise<string> {
  const get = async (url: string): Promise<Response> => {
    const response = await fetch(url, {
      ...(await fetchOptionsFor()),
      signal: AbortSignal.timeout(INSTALL_TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`${new URL(url).host} answered ${response.status}`);
    return response;
  };
  const platform = process.platform === "win32" ? "windows" : process.platform;
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const { archiveUrl, fileToExtract } = z
    .object({ archiveUrl: z.url(), fileToExtract: z.string().regex(/^\w[\w.-]*$/) })
    .parse(await (await get(`${index}&platform=${platform}&arch=${arch}&format=tar.gz`)).json());
  await writeFile(join(folder, "cli.tar.gz"), Buffer.from(await (await get(archiveUrl)).arrayBuffer()));
  await run("tar", ["-xzf", "cli.tar.gz", fileToExtract], { cwd: folder });
  return join(folder, fileToExtract);
}

async function install(target: string): Promise<void> {
  const micromamba = onPath("micromamba");
  const sources = new Map<string, (folder: string) => Promise<string>>();
  if (micromamba) sources.set("conda-forge", (folder) => fromCondaForge(micromamba, folder));
  sources.set("temporal.download", (folder) => download(OFFICIAL_DOWNLOAD, folder));

  const failures: string[] = [];
  for (const [source, fetchInto] of sources) {
    let folder: string | undefined;
    try {
      console.error(`Installing Temporal's CLI from ${source} as ${target}. This happens once.`);
      mkdirSync(dirname(target), { recursive: true });
      folder = mkdtempSync(`${target}-install-`);
      const staged = join(folder, "staged");
      copyFileSync(await fetchInto(folder), staged);
      chmodSync(staged, 0o755);
      // A rename, so that a process that installs at the same time never runs half a file.
      return renameSync(staged, target);
    } catch (error) {
      failures.push(`${source}: ${messageOf(error).trim()}`);
    } finally {
      if (folder) await rm(folder, { recursive: true, force: true });
    }
  }
  throw new EverloopError(
    "TEMPORAL_NOT_INSTALLED",
    `The embedded Temporal needs Temporal's CLI, which could not be installed (${failures.join("; ")}). ${REMEDY}`,
  );
}

/** Temporal's CLI, installed first if this machine has none. */
export async function ensureTemporalBin(configured?: string): Promise<string> {
  const found = findTemporalBin(configured);
  if (found) return found;
  await install(installPath());
  return installPath();
}
