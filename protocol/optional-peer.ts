import { createRequire } from "node:module";
import { EverloopError } from "./errors.js";

/** Fails when a tool is made, not hours later when a model first calls it. Loads nothing. */
export function requirePeer(name: string, neededBy: string): void {
  try {
    createRequire(import.meta.url).resolve(/* webpackIgnore: true */ name);
  } catch (cause) {
    throw new EverloopError("MISSING_DEPENDENCY", `${neededBy} needs the package ${name}. Run: npm install ${name}`, {
      cause,
    });
  }
}
