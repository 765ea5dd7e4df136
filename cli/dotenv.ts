import { statSync } from "node:fs";
import { parse } from "dotenv";
import { readSettingsFile } from "../conversation/text-input.js";

/** The environment as it was before any file was loaded. */
export const STARTING_VARIABLES: NodeJS.ProcessEnv = { ...process.env };

/** Loads the named file, or `.env` if there is one. A variable that already has a value keeps it. */
export async function loadDotenv(path?: string): Promise<void> {
  // A folder of that name is a Python environment.
  if (path === undefined && !statSync(".env", { throwIfNoEntry: false })?.isFile()) return;
  const variables = parse(await readSettingsFile(path ?? ".env"));
  for (const [name, value] of Object.entries(variables)) process.env[name] ||= value;
}
