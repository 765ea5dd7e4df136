import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { decodeText } from "../../conversation/decode-text.js";
import { jsonText, validate } from "../../conversation/validate.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { APP, DOTENV, IGNORED, TSCONFIG, testOf } from "../starter-files.js";
import { print } from "../terminal.js";

const names = z.record(z.string(), z.string()).optional();
const manifestSchema = z.looseObject({
  type: z.string().optional(),
  scripts: names,
  dependencies: names,
  devDependencies: names,
});
type Manifest = z.output<typeof manifestSchema>;

/** What `npm init` writes. */
const NO_TEST = /no test specified/;

function json(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

async function readManifest(path: string): Promise<Manifest> {
  if (!existsSync(path)) return { private: true, type: "module" };
  const parsed = validate(jsonText, await decodeText(readFileSync(path)), "INVALID_ARGUMENT", path);
  // Spread first, to keep the order of its keys.
  return { ...(parsed as object), ...validate(manifestSchema, parsed, "INVALID_ARGUMENT", path) };
}

/** Adds only what the project lacks. */
function withStarter(manifest: Manifest, scripts: Record<string, string>, from: string | undefined): Manifest {
  const require = createRequire(import.meta.url);
  const own = require("everloop/package.json") as Record<"dependencies" | "devDependencies", Record<string, string>>;
  const versions: Record<string, string | undefined> = {
    ...own.devDependencies,
    ...own.dependencies,
    // The package is on no registry, so the project gets the copy that made it.
    everloop: from ?? `file:${dirname(require.resolve("everloop/package.json"))}`,
  };
  const present = { ...manifest.dependencies, ...manifest.devDependencies };
  const missing = (...wanted: string[]): Record<string, string> =>
    Object.fromEntries(wanted.filter((name) => !present[name]).map((name) => [name, versions[name] ?? "*"]));
  return {
    ...manifest,
    scripts: { ...manifest.scripts, ...scripts },
    dependencies: { ...manifest.dependencies, ...missing("everloop", "zod") },
    devDependencies: { ...manifest.devDependencies, ...missing("@types/node", "tsx", "typescript") },
  };
}

function addToIgnored(path: string): void {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const missing = IGNORED.filter((name) => !text.split(/\s+/).includes(name));
  if (missing.length > 0) appendFileSync(path, `${/[^\n]$/.test(text) ? "\n" : ""}${missing.join("\n")}\n`);
}

/** Resolves to the names of the scripts that run the app and its test. */
async function writeProject(folder: string, from: string | undefined): Promise<[dev: string, test: string]> {
  const at = (name: string): string => join(folder, name);
  const manifest = await readManifest(at("package.json"));
  // The test has a top-level await, so in a CommonJS project the files must say that they are modules.
  const m = manifest.type === "module" ? "" : "m";
  const [app, test] = [`app.${m}ts`, `app.test.${m}ts`];
  const taken = [app, test].find((name) => existsSync(at(name)));
  if (taken)
    throw new EverloopError(
      "INVALID_ARGUMENT",
      `${at(taken)} exists already, so nothing was written. Name another folder.`,
    );

  const scriptFor = (name: string): string =>
    NO_TEST.test(manifest.scripts?.[name] ?? NO_TEST.source) ? name : `${name}:assistant`;
  const scripts = { [scriptFor("dev")]: `everloop dev ${app}`, [scriptFor("test")]: `tsx --test ${test}` };
  mkdirSync(folder, { recursive: true });
  writeFileSync(at(app), APP);
  writeFileSync(at(test), testOf(`app.${m}js`));
  writeFileSync(at("package.json"), json(withStarter(manifest, scripts, from)));
  if (!existsSync(at("tsconfig.json"))) writeFileSync(at("tsconfig.json"), json(TSCONFIG));
  if (!existsSync(at(".env"))) writeFileSync(at(".env"), DOTENV, { mode: 0o600 });
  addToIgnored(at(".gitignore"));
  return [scriptFor("dev"), scriptFor("test")];
}

export async function init(given: string | undefined, { from }: { from?: string }): Promise<void> {
  const folder = resolve(given ?? ".");
  try {
    const [dev, test] = await writeProject(folder, from && existsSync(from) ? `file:${resolve(from)}` : from);
    print(`Wrote an assistant and its test to ${folder}. There, run:\n`);
    print("  npm install");
    print(`  npm run ${test}   # needs no key`);
    print(`  npm run ${dev}    # after naming a key or a local model in .env`);
  } catch (cause) {
    if (cause instanceof EverloopError) throw cause;
    throw new EverloopError("INVALID_ARGUMENT", `${folder} cannot be written: ${messageOf(cause)}.`, { cause });
  }
}
