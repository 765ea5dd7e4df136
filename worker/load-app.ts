import { statSync } from "node:fs";
import { register } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { EverloopError } from "../protocol/errors.js";
import type { EverloopOptions } from "./options.js";

const FORM = "An app is a .ts or .js module with `export default { assistants: [...] }`.";

export async function importModule(path: string, onImport?: (url: string) => void): Promise<Record<string, unknown>> {
  if (onImport || /\.[cm]?tsx?$/.test(path)) {
    // For the whole process. A scoped import would give the app a second copy of Everloop and of its error classes.
    (await import("tsx/esm/api")).register({ onImport });
    register("./app-format-hook.js", import.meta.url);
  }
  return import(pathToFileURL(resolve(path)).href);
}

/** The options of `startEverloop` that the module at `path` exports. `onImport` is told of each module loaded. */
export async function loadApp(path: string, onImport?: (url: string) => void): Promise<EverloopOptions> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    throw new EverloopError("INVALID_ARGUMENT", `There is no file at ${resolve(path)}. ${FORM}`);
  }
  const { default: options } = await importModule(path, onImport).catch((cause: unknown) => {
    if (cause instanceof EverloopError) throw cause;
    const trace = cause instanceof Error ? `${cause.stack}`.replace(/\n +at .*(node:|node_modules).*/g, "") : cause;
    throw new EverloopError("INVALID_SETTINGS", `The app ${path} failed to load. ${trace}`, { cause });
  });
  if (typeof options !== "object" || options === null || !("assistants" in options)) {
    throw new EverloopError("INVALID_SETTINGS", `The default export of ${path} has no assistants. ${FORM}`);
  }
  return options as EverloopOptions;
}
