import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { refuseIfTooLarge } from "../../conversation/validate.js";
import { fileNotFound } from "../../conversation/workspace/changes.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { withSession } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, print, printJson, printTable } from "../terminal.js";

function failed(what: string): (cause: unknown) => never {
  return (cause) => {
    if (cause instanceof EverloopError) throw cause;
    throw new EverloopError("INVALID_ARGUMENT", `${what}: ${messageOf(cause)}.`, { cause });
  };
}

async function readBytes(file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
    size += chunk.length;
    refuseIfTooLarge(size, "The file");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function list(
  id: string,
  folder: string | undefined,
  options: GlobalOptions & { json?: boolean },
): Promise<void> {
  return withSession(id, options, async (session) => {
    const files = await session.files.list(folder);
    if (options.json) return printJson(files);
    if (files.length === 0) return note("No files.");
    printTable([["PATH", "BYTES", "UPDATED"], ...files.map((file) => [file.path, String(file.size), file.updatedAt])]);
  });
}

export function get(id: string, path: string, file: string | undefined, options: GlobalOptions): Promise<void> {
  return withSession(id, options, async ({ files }) => {
    if (file === undefined || file === "-") {
      if (process.stdout.isTTY) return print(await files.readText(path));
      return pipeline([await files.read(path)], process.stdout, { end: false });
    }
    await writeFile(file, await files.read(path), { mode: 0o600 }).catch(failed(`${file} cannot be written`));
    note(`Wrote ${file}.`);
  });
}

export function put(id: string, path: string, file: string, options: GlobalOptions): Promise<void> {
  return withSession(id, options, async ({ files }) => {
    await files.write(path, await readBytes(file).catch(failed(`${file} cannot be read`)));
    note(`Stored ${path}.`);
  });
}

export function remove(id: string, path: string, options: GlobalOptions): Promise<void> {
  return withSession(id, options, async ({ files }) => {
    if (!(await files.info(path))) throw fileNotFound(path);
    await files.delete(path);
    note(`Deleted ${path}.`);
  });
}
