import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { readLines } from "../../conversation/text-input.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { withClient, withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { confirmRemoval } from "../prompter.js";
import { harmless, note, print } from "../terminal.js";

async function* withLineEnds(lines: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const line of lines) yield `${harmless(line)}\n`;
}

async function writeLines(source: AsyncIterable<string>, file: string | undefined): Promise<void> {
  const lines = withLineEnds(source);
  if (file === undefined || file === "-") return pipeline(lines, process.stdout, { end: false });
  await pipeline(lines, createWriteStream(file, { mode: 0o600 })).catch((cause: unknown) => {
    if (cause instanceof EverloopError) throw cause;
    throw new EverloopError("INVALID_ARGUMENT", `${file} cannot be written: ${messageOf(cause)}.`, { cause });
  });
  note(`Wrote ${file}.`);
}

export function exportSession(id: string, file: string | undefined, options: GlobalOptions): Promise<void> {
  return withSession(id, options, (session) => writeLines(session.export(), file));
}

export function exportUser(id: string, file: string | undefined, options: GlobalOptions): Promise<void> {
  return withClient(options, (client) => writeLines(client.user(id).export(), file));
}

export async function eraseUser(id: string, options: GlobalOptions & { yes?: boolean }): Promise<void> {
  await confirmRemoval("Erase everything about this user, for good?", options);
  await withClient(options, (client) => client.user(id).erase());
  print(`Erased "${id}".`);
}

export function importSession(file: string, options: GlobalOptions & { id?: string }): Promise<void> {
  return withClient(options, async (client) => {
    print((await client.importSession(readLines(file), { id: options.id })).id);
  });
}
