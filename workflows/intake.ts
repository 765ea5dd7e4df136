import { condition, patched } from "@temporalio/workflow";
import type { Admitted, Submission } from "../protocol/decisions.js";
import { LIMITS } from "../protocol/limits.js";
import type { ApprovalSignal } from "../protocol/signals.js";
import { run } from "./activities.js";
import { CATCH_UP, catchUp, isOutOfStep } from "./catch-up.js";
import { signalSession } from "./delegates.js";
import type { Arrival, LiveSession } from "./live-session.js";

const SUBMISSIONS_PER_ACTIVITY = 100;

/** Acts on signals in the order in which they came. An arrival leaves the list only when it is dealt with. */
export async function takeArrivals(session: LiveSession): Promise<never> {
  for (;;) {
    await condition(() => session.arrivals.length > 0);
    for (let next = session.arrivals[0]; next; next = session.arrivals[0]) {
      const batch = next.type === "submission" ? leadingSubmissions(session.arrivals) : [];
      await act(session, next, batch);
      session.arrivals.splice(0, Math.max(1, batch.length));
    }
  }
}

function leadingSubmissions(arrivals: Arrival[]): Submission[] {
  const batch: Submission[] = [];
  let bytes = 0;
  for (const arrival of arrivals) {
    if (arrival.type !== "submission" || batch.length === SUBMISSIONS_PER_ACTIVITY) break;
    bytes += arrival.bytes;
    if (bytes > LIMITS.inlineBytes) break;
    batch.push(arrival.submission);
  }
  return batch;
}

async function act(session: LiveSession, arrival: Arrival, batch: Submission[]): Promise<void> {
  const { inbox, key } = session;
  switch (arrival.type) {
    case "stored":
      session.closing = false;
      if (isOutOfStep(session, arrival) && patched(CATCH_UP)) {
        session.arrivals.splice(1, 0, { type: "wake" }, { ...arrival, after: undefined });
        return;
      }
      return arrival.again ? inbox.add(arrival.stored) : inbox.accept(arrival.stored);
    case "wake":
      return patched(CATCH_UP) ? catchUp(session) : undefined;
    case "submission": {
      session.closing = false;
      // Looked up first: a turn may end while the activity runs, and its repeat would then seem new.
      const known = new Set(batch.map(({ id }) => id).filter((id) => inbox.has(id)));
      const admitted = await run("admit", { ...key, submissions: batch }, `store ${batch.length} message(s)`);
      return queue(session, { ...admitted, turns: admitted.turns.filter(({ id }) => !known.has(id)) });
    }
    case "due":
      return queue(session, await run("admitDue", { ...key, at: arrival.at }, "queue due reminders"));
    case "cancel":
      return cancel(session, arrival.turnId);
    case "approval":
      return decide(session, arrival.decision);
    case "close":
      session.closing = true;
      for (const turn of inbox.turns.slice(0, 1)) turn.stopped = true;
      return inbox.remove(inbox.turns.map(({ id }) => id));
  }
}

function queue(session: LiveSession, { turns, refused, wakeAt }: Admitted): void {
  for (const turn of turns) session.inbox.accept(turn);
  if (refused) session.betweenTurns.lastTurn = refused;
  session.wakeBy(wakeAt);
}

async function cancel({ inbox, key }: LiveSession, turnId: string | undefined): Promise<void> {
  const { current } = inbox;
  if (current && !current.edit && (turnId ?? current.id) === current.id) {
    current.stopped = true;
  } else if (turnId !== undefined) {
    inbox.remove([turnId]);
    await run("closeTurn", { ...key, turnId, closing: { outcome: "cancelled" } }, "cancel a waiting message");
  }
}

async function decide(session: LiveSession, decision: ApprovalSignal): Promise<void> {
  const summary = decision.approved ? "record an approval" : "record a denial";
  const owner = await run("recordDecision", { ...session.key, decision }, summary);
  if (!owner) return;
  session.nudge(decision.id);
  if (owner !== session.key.sessionId) await signalSession(owner, "nudge", decision.id);
}
