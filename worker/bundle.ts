import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { type BundleOptions, bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { EverloopError, messageOf } from "../protocol/errors.js";
import type { Loop } from "../workflows/loop/define-loop.js";

export const ownPath = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const PACKAGE_ROOT = dirname(dirname(ownPath(".")));
// Temporal has stand-ins for three of Node's modules.
const DOES_IO = /^(everloop(\/(?!workflows$)|$)|node:(?!(assert|url|util)$))/;
const WHY_NO_IO =
  "A loop runs inside Temporal's workflow sandbox, which replays it after a crash, so it can do no I/O. Keep defineLoop in a module of its own that imports only everloop/workflows, types and pure code, and do I/O in tools.";

export function fileOf({ name, file }: Loop): string {
  if (!file)
    throw new EverloopError("INVALID_LOOP", `The module of the loop "${name}" is unknown. Pass file: import.meta.url.`);
  return file.startsWith("file:") ? fileURLToPath(file) : resolve(file);
}

function cannotBundle(files: string[], reason: string, cause?: unknown): EverloopError {
  return new EverloopError("INVALID_LOOP", `${files.join(", ")} cannot be bundled into the workflow. ${reason}`, {
    cause,
  });
}

type WebpackConfig = Parameters<NonNullable<BundleOptions["webpackConfigHook"]>>[0];

/** What webpack needs for an entry in a temporary folder that loads loops. */
export function withLoops(config: WebpackConfig): WebpackConfig {
  return {
    ...config,
    // A loop's module is imported only for its call of defineLoop.
    optimization: { ...config.optimization, sideEffects: false },
    resolve: {
      ...config.resolve,
      alias: { ...config.resolve?.alias, "everloop/workflows": ownPath("../workflows/index.js") },
      // Temporal writes its own entry beside ours, in a folder that has no node_modules above it.
      modules: [
        ...(config.resolve?.modules ?? ["node_modules"]),
        ...(createRequire(import.meta.url).resolve.paths("@temporalio/workflow") ?? []),
      ],
    },
  };
}

/** The workflow code, together with the modules that define `loops`. */
export async function bundleWith(loops: Loop[]): Promise<string> {
  const files = [...new Set(loops.map(fileOf))];
  const workflows = ownPath("../workflows/index.js");
  const folder = mkdtempSync(join(tmpdir(), "everloop-bundle-"));
  const entry = join(folder, "workflows.mjs");
  const imports = files.map((file) => `import ${JSON.stringify(file)};`);
  writeFileSync(
    entry,
    [...imports, `export { session, everloopSchedule } from ${JSON.stringify(workflows)};`].join("\n"),
  );

  const complaints: string[] = [];
  const refused = new Set<string>();
  try {
    const { code } = await bundleWorkflowCode({
      workflowsPath: files.length > 0 ? entry : workflows,
      payloadConverterPath: ownPath("../workflows/payload-converter.js"),
      logger: new DefaultLogger("ERROR", ({ message }) => complaints.push(stripVTControlCharacters(message))),
      webpackConfigHook: (config) => ({
        ...withLoops(config),
        context: PACKAGE_ROOT,
        // Stack traces need only the positions, and every worker would parse the sources as it starts.
        devtool: "inline-nosources-source-map",
        externals: [
          // Named here at once: bundling the whole worker would take a minute, and then fail.
          async ({ request = "" }) => {
            if (!DOES_IO.test(request)) return undefined;
            refused.add(request);
            return "undefined";
          },
          ...[config.externals ?? []].flat(),
        ],
      }),
    });
    if (refused.size === 0) return code;
  } catch (cause) {
    for (const [, name = ""] of messageOf(cause).matchAll(/^\s+- '(.+)'$/gm)) refused.add(name);
    if (refused.size === 0) {
      const log = complaints.join("\n").replace(/^\s+at .*\n/gm, "");
      throw cannotBundle(files, /^ERROR[\s\S]{0,1500}/m.exec(log)?.[0] ?? messageOf(cause), cause);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  throw cannotBundle(files, `It imports ${[...refused].join(", ")}. ${WHY_NO_IO}`);
}

/** The prebuilt bundle, unless custom loops must join it. */
export async function workflowBundle(loops: Loop[] = []): Promise<{ code: string }> {
  return { code: loops.length > 0 ? await bundleWith(loops) : readFileSync(ownPath("./workflow-bundle.cjs"), "utf8") };
}
