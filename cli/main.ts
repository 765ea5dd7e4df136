#!/usr/bin/env node
import { CommanderError } from "commander";
import { EverloopError } from "../protocol/errors.js";
import { EXIT } from "./exit-codes.js";
import { program } from "./program.js";
import { note, printJson } from "./terminal.js";

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const known = error instanceof EverloopError;
  const code = known ? error.code : "INTERNAL";
  const message = known || !(error instanceof Error) ? `${known ? error.message : error}` : `${error.stack}`;
  note(`${code}: ${message}`, "red");
  if (process.argv.includes("--json")) printJson({ error: { code, message } });
  return code === "INVALID_ARGUMENT" ? EXIT.usage : EXIT.failed;
}

// As in `everloop history s1 | head`.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? EXIT.ok : EXIT.failed),
);

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
// An app module may hold connections of its own, which would keep the process alive.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
process.exit();
