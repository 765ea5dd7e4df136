// A session's files. Every scope here is that of the session at the top of the chain of delegates.
import { afterChanges, type FileChange, mediaTypeOfFile } from "../../conversation/workspace/changes.js";
import type { FileInfo } from "../../conversation/workspace/files.js";
import { ATTACHMENTS, isWithin } from "../../conversation/workspace/paths.js";
import { EverloopError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { listAttachedFiles, readAttachedFile } from "./attached-files.js";
import { readBlob, toBlob } from "./blobs.js";
import { deleteVersion, findLastVersion, insertVersion, listCurrentVersions, measureFiles } from "./file-versions.js";
import type { Scope } from "./scope.js";
import type { SessionTransaction } from "./session-transaction.js";
import { findTurn, listTurnRefs, turnTable } from "./turns.js";

const DELETED = { digest: null, size: 0, mediaType: "" };

/** All files, or the one at `path`. */
export async function listFiles(scope: Scope, path?: string): Promise<FileInfo[]> {
  const attached = path === undefined || isWithin(ATTACHMENTS, path) ? await listAttachedFiles(scope) : [];
  const written = await listCurrentVersions(scope, path);
  return [
    ...attached.map(({ info }) => info).filter((info) => path === undefined || info.path === path),
    ...written.map(({ path, size, mediaType, createdAt }) => ({
      path,
      size,
      mediaType,
      updatedAt: createdAt.toISOString(),
    })),
  ];
}

export async function readFile(scope: Scope, path: string): Promise<Buffer | undefined> {
  if (isWithin(ATTACHMENTS, path)) {
    const file = (await listAttachedFiles(scope)).find(({ info }) => info.path === path);
    return file && readAttachedFile(scope, file.blob);
  }
  for (let file = await findLastVersion(scope, path); file?.digest; ) {
    try {
      return await readBlob(scope, { digest: file.digest, size: file.size });
    } catch (error) {
      // A writer has replaced it during the read.
      const newer = await findLastVersion(scope, path);
      if (newer?.digest === file.digest) throw error;
      file = newer;
    }
  }
  return undefined;
}

async function findLatestTurnId(scope: Scope): Promise<string | null> {
  const [running] = await listTurnRefs(scope, "running");
  if (running && !running.edit) return running.id;
  const begun = "AND first_position IS NOT NULL AND status <> 'joined' ORDER BY first_position DESC LIMIT 1";
  return (await turnTable.pick(scope, ["id"], { sessionId: scope.sessionId, takenBack: null }, begun))[0]?.id ?? null;
}

/** Resolves to whether the workspace grew. */
async function changeFile(
  tx: SessionTransaction,
  turnId: string | null,
  path: string,
  changes: FileChange[],
): Promise<boolean> {
  const bytes = await afterChanges(path, changes, () => readFile(tx, path));
  const content = bytes ? { ...toBlob(bytes), mediaType: mediaTypeOfFile(path, bytes) } : DELETED;
  const last = await findLastVersion(tx, path);
  if (content.digest === (last?.digest ?? null)) return false;
  await insertVersion(tx, { ...content, path, version: (last?.version ?? 0) + 1, turnId, createdAt: tx.now });
  // Nothing goes back to the middle of a turn.
  if (last?.turnId === turnId) await deleteVersion(tx, last);
  tx.emit(turnId ?? "", bytes ? { type: "file.written", path, size: content.size } : { type: "file.deleted", path });
  return !last?.digest || content.size > last.size;
}

/**
 * The changes belong to the turn `origin`, or else to the latest.
 * @throws EverloopError `TOO_LARGE`, or what `afterChanges` throws. The transaction must then not commit.
 */
export async function changeFiles(
  tx: SessionTransaction,
  changes: Map<string, FileChange[]>,
  origin?: string,
): Promise<void> {
  // A delegate runs on for a moment after its turn is taken back.
  if (origin !== undefined && (await findTurn(tx, origin))?.takenBack != null) return;
  const turnId = origin ?? (await findLatestTurnId(tx));
  let hasGrown = false;
  for (const [path, ofFile] of changes) hasGrown = (await changeFile(tx, turnId, path, ofFile)) || hasGrown;
  if (!hasGrown) return;
  const { count, bytes } = await measureFiles(tx);
  if (count <= LIMITS.workspaceFiles && bytes <= LIMITS.workspaceBytes) return;
  const limit = `${LIMITS.workspaceFiles} files and ${LIMITS.workspaceBytes / 2 ** 20} MB`;
  throw new EverloopError("TOO_LARGE", `A workspace holds at most ${limit}. Delete files that are no longer needed.`);
}
