// What sessions keep of the memories that they recalled: as little as lets a forgotten one vanish from them too.

import { preview } from "../../conversation/text.js";
import type { Queries } from "../drivers/driver.js";
import { releaseBlobs } from "../store/blobs.js";
import type { Tables } from "./tables.js";

const PREVIEW_LENGTH = 600;

/** What these entries of a session's user said at that time, without those that have been removed since. */
export async function readRecalled(
  queries: Queries,
  sessionId: string,
  ids: string[],
  at: Date,
): Promise<{ id: string; content: string }[]> {
  const session = await queries.session.findUnique({ where: { id: sessionId }, select: { userId: true } });
  const owner = session && (await queries.memoryOwner.findUnique({ where: { userId: session.userId } }));
  if (!owner) return [];
  const where = { owner: owner.number, id: { in: ids } };
  const select = { id: true, content: true };
  const current = await queries.memoryEntry.findMany({ where, select });
  const earlier = await queries.memoryVersion.findMany({
    where: { ...where, endedAt: { gte: at.getTime() } },
    select: { ...select, key: true },
    orderBy: { key: "desc" },
  });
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
      AND EXISTS (SELECT 1 FROM blob_holds WHERE session_id = s.id AND kind = 'quoting')`;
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
