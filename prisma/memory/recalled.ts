// What sessions keep of the memories that they recalled: as little as lets a forgotten one vanish from them too.

import { preview } from "../../conversation/text.js";
import type { Queries } from "../drivers/driver.js";
import { runStatement } from "../drivers/statements.js";
import { releaseBlobs } from "../store/blobs.js";
import { marks, type Tables } from "./tables.js";

const PREVIEW_LENGTH = 600;

/** What these entries of a session's user said at that time, without those that have been removed since. */
export async function readRecalled(
  queries: Queries,
  sessionId: string,
  ids: string[],
  at: Date,
): Promise<{ id: string; content: string }[]> {
  if (ids.length === 0) return [];
  const areTheirs = `id IN (${marks(ids)})
    AND owner = (SELECT o.number FROM memory_owners o JOIN sessions s ON s.user_id = o.user_id WHERE s.id = ?)`;
  const read = (table: string, rest = ""): Promise<{ id: string; content: string }[]> =>
    runStatement(queries, `SELECT id, content FROM ${table} WHERE ${areTheirs} ${rest}`, [...ids, sessionId]);
  const current = await read("memories");
  const earlier = await read("memory_versions", `AND ended_at >= ${at.getTime()} ORDER BY key DESC`);
  // The oldest version that ended after that time is the one that was current then.
  const contents = new Map([...current, ...earlier].map(({ id, content }) => [id, content]));
  return ids.flatMap((id) => {
    const content = contents.get(id);
    return content === undefined ? [] : { id, content: preview(content, PREVIEW_LENGTH) };
  });
}

/** A failed turn keeps the text that it recalled, in case it is retried. A request keeps what a hook made of it. */
export async function dropRecalledText(tx: Tables, userId: string): Promise<void> {
  const quoting = await tx.query<{ id: string }>`
    SELECT id FROM sessions s WHERE user_id = ${userId}
      AND EXISTS (SELECT 1 FROM everloop_blob_holds WHERE session_id = s.id AND kind = 'quoting')`;
  for (const { id } of quoting) await releaseBlobs({ ...tx, sessionId: id }, { kind: "quoting" });
  const turns = await tx.query<{ session_id: string; id: string; progress: string }>`
    SELECT session_id, id, progress FROM turns
    WHERE session_id IN (SELECT id FROM sessions WHERE user_id = ${userId})
      AND status = 'failed' AND progress LIKE '%"recalled"%'`;
  for (const { session_id, id, progress } of turns) {
    await tx.execute`
      UPDATE turns SET progress = ${JSON.stringify({ ...JSON.parse(progress), recalled: undefined })}
      WHERE session_id = ${session_id} AND id = ${id} AND status = 'failed'`;
  }
}
