// A file has a version for each turn that changed it, and is its highest. So dropping a turn's versions restores it.
import type { FileVersion as Row } from "../generated/sqlite/client.js";
import { type Holder, putBlob, releaseBlobs, shareBlob } from "./blobs.js";
import type { Scope } from "./scope.js";
import { Table } from "./table.js";

export type FileVersion = Omit<Row, "sessionId">;
/** With `bytes`, unless another session holds them. */
export type NewFileVersion = FileVersion & { bytes?: Uint8Array };

export const fileTable = new Table<Row>("everloop_file_versions");

const IS_CURRENT = `AND digest IS NOT NULL AND version = (SELECT MAX(later.version) FROM everloop_file_versions later
  WHERE later.session_id = everloop_file_versions.session_id AND later.path = everloop_file_versions.path)`;

function holderOf({ path, version }: FileVersion): Holder {
  return { kind: "file", name: `${version} ${path}` };
}

/** All files as they are now, or the one at `path`. */
export function listCurrentVersions(scope: Scope, path?: string): Promise<FileVersion[]> {
  return fileTable.select(scope, { sessionId: scope.sessionId, path }, IS_CURRENT);
}

export async function measureFiles(scope: Scope): Promise<{ count: number; bytes: number }> {
  const sql = `SELECT COUNT(*) AS count, SUM(size) AS bytes FROM everloop_file_versions WHERE session_id = ? ${IS_CURRENT}`;
  const [row] = await fileTable.query<{ count: unknown; bytes: unknown }>(scope, sql, [scope.sessionId]);
  return { count: Number(row?.count), bytes: Number(row?.bytes) };
}

/** Also when it says that the file was deleted. */
export async function findLastVersion(scope: Scope, path: string): Promise<FileVersion | undefined> {
  return (await fileTable.select(scope, { sessionId: scope.sessionId, path }, "ORDER BY version DESC LIMIT 1"))[0];
}

/** Every version of every file, a page at a time. */
export function listVersions(scope: Scope, after: FileVersion | undefined, limit: number): Promise<FileVersion[]> {
  const rest = `AND (path, version) > (?, ?) ORDER BY path, version LIMIT ${limit}`;
  return fileTable.select(scope, { sessionId: scope.sessionId }, rest, after?.path ?? "", after?.version ?? 0);
}

/** `from` is the session that holds the bytes of a version that comes without them. */
export async function insertVersion(tx: Scope, { bytes, ...file }: NewFileVersion, from?: string): Promise<void> {
  const { path, version, turnId, digest, size, mediaType, createdAt } = file;
  if (digest && bytes) await putBlob(tx, holderOf(file), { digest, size, bytes });
  else if (digest) await shareBlob(tx, holderOf(file), digest, from);
  await fileTable.insert(tx, [{ sessionId: tx.sessionId, path, version, turnId, digest, size, mediaType, createdAt }]);
}

export async function deleteVersion(tx: Scope, file: FileVersion): Promise<void> {
  await fileTable.delete(tx, { sessionId: tx.sessionId, path: file.path, version: file.version });
  await releaseBlobs(tx, holderOf(file));
}

/** Makes the files what they were before these turns. */
export async function deleteVersionsOf(tx: Scope, turnIds: string[]): Promise<void> {
  for (const file of await fileTable.select(tx, { sessionId: tx.sessionId, turnId: turnIds })) {
    await deleteVersion(tx, file);
  }
}
