import { readState } from "../prisma/store/session-state.js";
import type { SessionState } from "../protocol/state.js";
import type { SessionLink } from "./session-link.js";

/**
 * The `state` query, brought up to date from the database. A reply is stored a moment before the workflow hears of
 * it, and a caller who has that reply must not be told that its turn still runs.
 */
export async function queryState(session: SessionLink): Promise<SessionState & { stale?: true }> {
  const live = await session.workflow.query();
  const stored = await session.read(readState);
  if (live === "silent") return { ...stored, stale: true };
  // Only the workflow knows which queued turn it is about to open.
  const starting =
    live !== "gone" && !stored.turn && stored.queued > 0 && live.turn?.id !== stored.lastTurn?.id && live.turn;
  return starting ? { ...stored, status: "running", turn: starting, queued: stored.queued - 1 } : stored;
}
