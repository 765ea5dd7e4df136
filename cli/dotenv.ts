import { statSync } from "node:fs";
import { parse } from "dotenv";
import { readSettingsFile } from "./text-input.js";

/** Loads the named file, or `.env` if there is one. A variable that already has a value keeps it. */
export function loadDotenv(path?: string): void {
  // A folder of that name is a Python environment.
  if (path === undefined && !statSync(".env", { throwIfNoEntry: false })?.isFile()) return;
  for (const [name, value] of Object.entries(parse(readSettingsFile(path ?? ".env")))) process.env[name] ||= value;
}
