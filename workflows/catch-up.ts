import type { StoredMessageSignal } from "../protocol/signals.js";
import { run } from "./activities.js";
import type { LiveSession } from "./live-session.js";

/** The patch. During an upgrade, a worker of release 0.1.0 may have ignored a `wake` signal or an `after`. */
export const CATCH_UP = "catch-up";

/** What the workflow holds is of no use any more. A new run takes up the rows instead. */
export class OutOfStep extends Error {}

/** Whether the sender saw other turns ahead of its message than the workflow holds. */
export function isOutOfStep({ inbox, waits, isSleeping }: LiveSession, { after }: StoredMessageSignal): boolean {
  // A turn that is merely running proves nothing: its reply is stored a moment before the workflow hears of it.
  return after === null ? waits.size > 0 || isSleeping : after !== undefined && !inbox.has(after);
}

/**
 * Checks what the workflow holds against the rows, and yields to them. They differ when a signal was lost, and when
 * the database was restored from a backup.
 * @throws OutOfStep
 */
export async function catchUp(session: LiveSession): Promise<void> {
  const { inbox, key } = session;
  // Looked up first: a turn may end while the activity runs, and would then seem new.
  const { current } = inbox;
  const held = new Set(inbox.turns.map(({ id }) => id));
  const input = { assistant: "", stored: true } as const;
  const rows = await run("openSession", { sessionId: key.sessionId, input }, "check against the database");
  if (rows?.incarnation !== key.incarnation || (rows.running && !held.has(rows.running.id))) throw new OutOfStep();

  if (inbox.current === current) session.learn(rows);
  const cancelled = new Set([rows.running, ...rows.queued].flatMap((turn) => (turn?.stopped ? turn.id : [])));
  for (const turn of inbox.turns) if (cancelled.has(turn.id)) turn.stopped = true;
  session.takeUp(rows.queued.filter(({ id }) => !held.has(id)));
  session.lookAgain();
}
