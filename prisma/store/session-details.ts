// What an application says of a session.

import { isDeepStrictEqual } from "node:util";
import { EverloopError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { LIMITS } from "../../protocol/limits.js";
import type { SessionRecord } from "../records.js";
import { forgetChanges } from "./changes.js";
import { indexLabels, indexText, labelTable, textTable } from "./session-index.js";
import type { SessionTransaction } from "./session-transaction.js";
import { expiryOf } from "./sessions.js";

/** What is left out stays, and `null` removes. */
export interface Details {
  title?: string | null;
  metadata?: Record<string, Json>;
  ttl?: number | "never" | null;
}

type Stored = Pick<SessionRecord, "title" | "metadata" | "ttlMs">;

function mergeMetadata(stored: Stored["metadata"], given: Record<string, Json>): Stored["metadata"] {
  const entries = Object.entries({ ...stored, ...given }).filter(([, value]) => value !== null);
  const merged = Object.fromEntries(entries);
  if (entries.length > LIMITS.metadataKeys || Buffer.byteLength(JSON.stringify(merged)) > LIMITS.metadataBytes) {
    const limit = `${LIMITS.metadataKeys} keys and ${LIMITS.metadataBytes / 1024} KB`;
    throw new EverloopError(
      "TOO_LARGE",
      `A session's metadata may have ${limit}. Set keys to null, or store a reference.`,
    );
  }
  return entries.length > 0 ? merged : null;
}

/**
 * The columns that `given` would change, of a stored session or a new one.
 * @throws EverloopError `TOO_LARGE`
 */
export function changesOf({ title, metadata, ttl }: Details, stored?: Stored): Partial<Stored> {
  const wanted = {
    title,
    ttlMs: ttl === "never" ? 0 : ttl,
    metadata: metadata && mergeMetadata(stored?.metadata ?? null, metadata),
  };
  const differs = ([field, value]: [string, unknown]): boolean =>
    value !== undefined && !isDeepStrictEqual(value, stored?.[field as keyof Stored] ?? null);
  return Object.fromEntries(Object.entries(wanted).filter(differs));
}

export async function updateDetails(tx: SessionTransaction, given: Details): Promise<void> {
  const { session, sessionId } = tx;
  const changes = changesOf(given, session);
  tx.update(changes);
  if (given.title !== undefined) await forgetChanges(tx, "title");
  if ("ttlMs" in changes) tx.update({ expiresAt: expiryOf(session.ttlMs, tx.now) });
  if ("title" in changes) {
    await textTable.delete(tx, { sessionId });
    await indexText(tx, session);
  }
  if ("metadata" in changes) {
    await labelTable.delete(tx, { sessionId });
    await indexLabels(tx, session);
  }
  if ("title" in changes || "metadata" in changes)
    tx.emit("", { type: "session.updated", title: session.title ?? undefined });
}
