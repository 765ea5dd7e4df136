// Content by hash. Bytes are stored once, and live for as long as some session holds them. A session can read only
// what it holds, and comes to hold a blob only by bringing its bytes or by being forked, so a digest opens nothing.
import { createHash } from "node:crypto";
import { EverloopError } from "../../protocol/errors.js";
import type { BlobChunk, BlobHold } from "../generated/sqlite/client.js";
import type { Scope } from "./scope.js";
import { Table } from "./table.js";

/** Stored blobs are cut at this size, so it can never change. */
const CHUNK_BYTES = 256 * 1024;
const DIGESTS_AT_ONCE = 500;

export interface BlobRef {
  digest: string;
  size: number;
}

export interface NewBlob extends BlobRef {
  bytes: Uint8Array;
}

/**
 * Parts of requests. `setup`: system messages, tools and parameters. `shown`: what stood for a part of the
 * conversation. `quoting`: what a hook made of recalled memories.
 */
export type CopyKind = "setup" | "shown" | "quoting";

/** What points to a blob, within its session. A feature that stores blobs adds a kind of its own. */
export interface Holder {
  kind: "message" | "turn" | "former" | "file" | CopyKind;
  name: string;
}

const blobTable = new Table<BlobRef>("everloop_blobs");
const chunkTable = new Table<Omit<BlobChunk, "data"> & { data: Uint8Array }>("everloop_blob_chunks");
export const holdTable = new Table<BlobHold>("everloop_blob_holds");

/** Hashing takes time, so call this before the transaction where you can. */
export function toBlob(bytes: Uint8Array): NewBlob {
  return { digest: createHash("sha256").update(bytes).digest("hex"), size: bytes.length, bytes };
}

function blobGone(): EverloopError {
  return new EverloopError(
    "SESSION_CONFLICT",
    "The session was edited or erased while its content was being read. Try again.",
  );
}

/**
 * Resolves to those that exist. Writers share a blob's lock and whoever may remove it takes it alone, so a blob cannot
 * go between a writer finding it and holding it. SQLite has one writer anyway.
 */
function lockBlobs(scope: Scope, digests: string[], strength: "KEY SHARE" | "UPDATE"): Promise<unknown[]> {
  const lock = scope.dialect === "postgresql" ? `FOR ${strength}` : "";
  return blobTable.pick(scope, ["digest"], { digest: digests }, `ORDER BY digest ${lock}`);
}

async function insertHold(scope: Scope, holder: Holder, digest: string): Promise<void> {
  await holdTable.insert(scope, [{ sessionId: scope.sessionId, ...holder, digest }], "ON CONFLICT DO NOTHING");
}

export async function holdsBlob(scope: Scope, digest: string, sessionId = scope.sessionId): Promise<boolean> {
  return (await holdTable.pick(scope, ["digest"], { digest, sessionId }, "LIMIT 1")).length > 0;
}

async function requireHold(scope: Scope, sessionId: string, digest: string): Promise<void> {
  if (!(await holdsBlob(scope, digest, sessionId))) throw blobGone();
}

/** Stores the bytes unless they are there. Call it in the transaction that writes the holder. */
export async function putBlob(tx: Scope, holder: Holder, { digest, size, bytes }: NewBlob): Promise<void> {
  while ((await lockBlobs(tx, [digest], "KEY SHARE")).length === 0) {
    const won = await blobTable.insert(tx, [{ digest, size }], "ON CONFLICT DO NOTHING RETURNING digest");
    if (won.length === 0) continue;
    for (let start = 0; start < size; start += CHUNK_BYTES) {
      const data = bytes.subarray(start, start + CHUNK_BYTES);
      await chunkTable.insert(tx, [{ digest, number: start / CHUNK_BYTES, data }]);
    }
    break;
  }
  await insertHold(tx, holder, digest);
}

/** Gives one more holder to a blob that the session `from` holds. No bytes are read or copied. */
export async function shareBlob(tx: Scope, holder: Holder, digest: string, from = tx.sessionId): Promise<void> {
  await lockBlobs(tx, [digest], "KEY SHARE");
  await requireHold(tx, from, digest);
  await insertHold(tx, holder, digest);
}

/** The bytes from `start` up to `end`, a piece at a time. @throws EverloopError unless the session holds the blob. */
export async function* streamBlob(
  scope: Scope,
  { digest, size }: BlobRef,
  start = 0,
  end = size,
): AsyncGenerator<Uint8Array> {
  await requireHold(scope, scope.sessionId, digest);
  for (let number = Math.floor(start / CHUNK_BYTES); number * CHUNK_BYTES < Math.min(end, size); number++) {
    const [chunk] = await chunkTable.pick(scope, ["data"], { digest, number });
    if (!chunk) throw blobGone();
    const offset = number * CHUNK_BYTES;
    yield chunk.data.subarray(Math.max(0, start - offset), end - offset);
  }
}

/** Like `streamBlob`, all at once. */
export async function readBlob(scope: Scope, blob: BlobRef, start = 0, end = blob.size): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  for await (const piece of streamBlob(scope, blob, start, end)) pieces.push(piece);
  return Buffer.concat(pieces);
}

/** Drops the holds of one holder, of a kind, or of the whole session, and removes the blobs that no other keeps. */
export async function releaseBlobs(tx: Scope, { kind, name }: Partial<Holder> = {}): Promise<void> {
  const where = { sessionId: tx.sessionId, kind, name };
  const held = await holdTable.pick(tx, ["digest"], where, "GROUP BY digest ORDER BY digest");
  if (held.length > 0) await holdTable.delete(tx, where);
  for (let start = 0; start < held.length; start += DIGESTS_AT_ONCE) {
    const digests = held.slice(start, start + DIGESTS_AT_ONCE).map(({ digest }) => digest);
    // A statement of its own: only one that starts after the wait for the lock sees what was committed meanwhile.
    await lockBlobs(tx, digests, "UPDATE");
    const others = await holdTable.pick(tx, ["digest"], { digest: digests }, "GROUP BY digest");
    const kept = new Set(others.map(({ digest }) => digest));
    const unheld = { digest: digests.filter((digest) => !kept.has(digest)) };
    if (unheld.digest.length === 0) continue;
    await chunkTable.delete(tx, unheld);
    await blobTable.delete(tx, unheld);
  }
}
