// What a model call sent, as references: to the transcript, to memory, and to parts that are stored once by digest.
import { inBatches } from "../memory/tables.js";
import { type CopyKind, holdTable, putBlob, readBlob, toBlob } from "./blobs.js";
import type { Scope } from "./scope.js";

/** Messages of the transcript. With the mark, each result among them was sent as its stub. */
export type Span = [from: number, to: number, mark?: "stubs"];

/** One message or several. A string names a copy, which holds a message or a further list of parts. */
export type RequestPart = Span | string | { recalled: string };

export interface RequestRecord {
  messages: RequestPart[];
  /** Each names a copy. */
  tools?: string;
  settings?: string;
}

export interface Copy {
  kind: CopyKind;
  name: string;
  /** JSON. Called only if the session lacks this copy. */
  write(): string;
}

const KINDS: CopyKind[] = ["setup", "shown", "quoting"];

/** Those that the session lacks, each once. */
export async function findNewCopies(scope: Scope, copies: Copy[]): Promise<Copy[]> {
  const missing = new Map(copies.toReversed().map((copy) => [copy.name, copy]));
  const held = await Promise.all(
    inBatches([...missing.keys()]).map((name) =>
      holdTable.pick(scope, ["name"], { sessionId: scope.sessionId, kind: KINDS, name }),
    ),
  );
  for (const { name } of held.flat()) missing.delete(name);
  return [...missing.values()].reverse();
}

export async function storeCopies(tx: Scope, copies: Copy[]): Promise<void> {
  for (const { kind, name, write } of copies) await putBlob(tx, { kind, name }, toBlob(Buffer.from(write())));
}

/** `undefined` once what it held has been removed from the history or from memory. */
export async function readCopy<Value>(scope: Scope, name: string): Promise<Value | undefined> {
  const sql = `SELECT b.digest, b.size FROM everloop_blob_holds h JOIN everloop_blobs b ON b.digest = h.digest
    WHERE h.session_id = ? AND h.kind IN (?, ?, ?) AND h.name = ?`;
  const [blob] = await holdTable.query<{ digest: string; size: number }>(scope, sql, [scope.sessionId, ...KINDS, name]);
  return blob && JSON.parse((await readBlob(scope, blob)).toString());
}
