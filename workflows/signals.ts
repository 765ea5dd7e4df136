// Signals come from any Temporal client, so nothing here trusts their shape, and no handler throws.

import { defineSignal, log, patched, setHandler, uuid4 } from "@temporalio/workflow";
import { LIMITS } from "../protocol/limits.js";
import { BACKGROUND_ID_PREFIX, type SignalName, STATE_QUERY } from "../protocol/signals.js";
import { MODES } from "../protocol/state.js";
import { CATCH_UP } from "./catch-up.js";
import type { Arrival, LiveSession } from "./live-session.js";

function fieldsOf(payload: unknown): Record<string, unknown> {
  return typeof payload === "object" && payload !== null ? (payload as Record<string, unknown>) : {};
}

/** PostgreSQL cannot even look up an id that holds NUL. */
function isId(value: unknown): value is string {
  return typeof value === "string" && value.length <= LIMITS.idBytes && /^[^\p{Cc}\p{Cs}]+$/u.test(value);
}

function arrivalOfMessage(payload: unknown): Arrival {
  const fields = fieldsOf(payload);
  const stored = fieldsOf(fields.stored);
  const mode = MODES.find((known) => known === stored.mode);
  if (mode && isId(stored.id)) {
    const turn = { id: stored.id, mode, ...(stored.edit === true && { edit: true as const }) };
    // The database is asked first, because a repeat of a finished message must not interrupt.
    if (mode === "interrupt") return { type: "submission", submission: { id: turn.id }, bytes: 0 };
    const after = fields.after === null || isId(fields.after) ? fields.after : undefined;
    return { type: "stored", stored: turn, after, ...(fields.again === true && { again: true }) };
  }
  const id = isId(fields.id) ? fields.id : uuid4();
  const inline = payload ?? null;
  const bytes = new TextEncoder().encode(JSON.stringify(inline)).length;
  if (bytes <= LIMITS.inlineBytes) return { type: "submission", submission: { id, inline }, bytes };
  const message = `The signal has ${bytes} bytes, and the limit is ${LIMITS.inlineBytes}. Send large messages with Everloop's client.`;
  return { type: "submission", submission: { id, refusal: { code: "TOO_LARGE", message } }, bytes: 0 };
}

function arrivalOfCancel(payload: unknown): Arrival | undefined {
  const turnId = typeof payload === "string" ? payload : (fieldsOf(payload).turnId ?? undefined);
  return turnId === undefined || isId(turnId) ? { type: "cancel", turnId } : undefined;
}

function arrivalOfApproval(payload: unknown): Arrival | undefined {
  const { id, approved, reason } = fieldsOf(payload);
  if (!isId(id) || typeof approved !== "boolean") return undefined;
  const decision = {
    id,
    approved,
    reason: typeof reason === "string" ? reason.slice(0, LIMITS.reasonLength) : undefined,
  };
  return { type: "approval", decision };
}

export function handleSignals(session: LiveSession): void {
  const arrive = (name: SignalName, arrival: Arrival | undefined, form?: string): void => {
    if (arrival) session.arrivals.push(arrival);
    else log.warn(`INVALID_ARGUMENT: a "${name}" signal was ignored. Send it as ${form}.`);
  };
  const handlers: Record<SignalName, (payload: unknown) => void> = {
    message: (payload) => arrive("message", arrivalOfMessage(payload)),
    cancel: (payload) => arrive("cancel", arrivalOfCancel(payload), '{} or { "turnId": "…" }'),
    approval: (payload) => arrive("approval", arrivalOfApproval(payload), '{ "id": "…", "approved": true }'),
    close: () => arrive("close", { type: "close" }),
    nudge: (id) => {
      if (!isId(id)) return;
      // A background call has left its result in the database.
      if (id.startsWith(BACKGROUND_ID_PREFIX)) handlers.wake(undefined);
      else session.nudge(id);
    },
    wake: () => patched(CATCH_UP) && arrive("wake", { type: "wake" }),
    rest: () => {
      const isIdle =
        !session.inbox.current && session.arrivals.length === 0 && session.betweenTurns.wakeAt === undefined;
      // The patch, since during an upgrade a worker of 0.1.0 may have ignored the signal.
      if (isIdle && patched("rest")) session.closing = true;
    },
    rollOver: () => {
      session.rolloverRequested = true;
    },
  };
  setHandler(STATE_QUERY, () => session.state());
  for (const [name, handler] of Object.entries(handlers)) setHandler(defineSignal<[unknown]>(name), handler);
}
