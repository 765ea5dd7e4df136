import { readdirSync, readFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { defineConfig, type Plugin, type ViteUserConfig } from "vitest/config";

const root = import.meta.dirname;
const SOURCES: string[] = JSON.parse(readFileSync(join(root, "tsconfig.json"), "utf8")).include;
/** These start many processes, servers or a browser. `npm run test:system` runs them. */
const SYSTEM_FOLDERS = ["cli", "console", "crash", "embedded", "examples", "package", "production"];
/** It also runs these, which take hundreds of turns or restart workers, so that `npm test` stays short. */
const LONG_FILES = [
  "applications/first-project",
  "memory/benchmarks",
  "model/caches",
  "rewind/never-happened",
  "rewind/replay",
  "session/blobs",
  "session/checkpoints",
  "session/limits",
  "tools/crashes",
].map((name) => join(`${name}.test.ts`));
/** A file that changes or watches its process gets one of its own. The others share, which saves loading the package. */
const NEEDS_OWN_PROCESS = /\bvi\.|\bprocess\.(?!execPath|pid)|\bglobalThis\b|builtIn|@opentelemetry|onLog/;

/** A test that names a source file gets the built one, so there is one copy of each module, and none to transform. */
const built: Plugin = {
  name: "built",
  enforce: "pre",
  resolveId(id, importer) {
    if (!id.startsWith(".") || !id.endsWith(".js") || !importer) return undefined;
    const path = relative(root, resolve(importer, "..", id));
    return SOURCES.includes(path.split(sep)[0] ?? "") ? join(root, "dist", path) : undefined;
  },
};

export const common = {
  globalSetup: "test/support/global-setup.ts",
  // Tests wait for events. These limits only end a test that hangs.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // More than the cores of a small machine, since many tests spend their time waiting for a timeout of Temporal's.
  maxWorkers: 3,
  // Tests import the built package, as users do, and Node loads it untransformed.
  server: { deps: { external: [/\/dist\//] } },
};

export function suiteOf(kind: "library" | "system"): ViteUserConfig {
  const files = readdirSync(join(root, "test"), { recursive: true, encoding: "utf8" }).filter((file) => {
    const [folder = ""] = file.split(sep);
    const isSystem = SYSTEM_FOLDERS.includes(folder) || LONG_FILES.includes(file);
    return file.endsWith(".test.ts") && folder !== "live" && isSystem === (kind === "system");
  });
  const { globalSetup, ...each } = common;
  const projects = [true, false].map((isolate) => {
    const include = files
      .filter((file) => NEEDS_OWN_PROCESS.test(readFileSync(join(root, "test", file), "utf8")) === isolate)
      .map((file) => `test/${file.replaceAll(sep, "/")}`);
    return { plugins: [built], test: { ...each, name: isolate ? "alone" : "shared", root, include, isolate } };
  });
  return defineConfig({ test: { ...common, projects } });
}

export default suiteOf("library");
