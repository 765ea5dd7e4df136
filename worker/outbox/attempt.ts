import pTimeout from "p-timeout";
import { catchStrays } from "../../activities/step/stray-errors.js";
import { redactCredentials, redactorFor } from "../../conversation/secrets.js";
import { cleanText, preview } from "../../conversation/text.js";
import type { Database } from "../../prisma/database.js";
import { type Claim, type Outcome, readClaimedEvent } from "../../prisma/outbox/attempts.js";
import { PREVIEW_LENGTH } from "../../prisma/store/events.js";
import { messageOf } from "../../protocol/errors.js";
import type { OutboxSettings } from "./options.js";
import { DeliveryError, type Subscriber } from "./subscriber.js";

export interface AttemptSetting extends OutboxSettings {
  db: Database;
  /** Aborts when a stopping worker's time is up. */
  stopped: AbortSignal;
}

/** A handler's error may quote a key, or an address whose login, path or query is one. */
function reasonOf(error: unknown): string {
  const hostsOnly = messageOf(error).replace(/:\/\/(?:[^\s/]*@)?([^\s/?#]*)\S*/g, "://$1");
  return preview(cleanText(redactCredentials(redactorFor(process.env)(hostsOnly))), PREVIEW_LENGTH);
}

function failure(error: unknown, { failures }: Claim, { maxAttempts, ...delays }: OutboxSettings["retry"]): Outcome {
  const reason = reasonOf(error);
  if (failures + 1 >= maxAttempts) return { type: "failed", error: reason };
  // Spread out, so that the sessions that failed together do not all come back together.
  const backoff = Math.min(delays.initialDelay * 2 ** failures, delays.maxDelay) * (1 - Math.random() / 5);
  const asked = error instanceof DeliveryError ? Math.min(error.retryAfterMs, delays.maxDelay) : 0;
  return { type: "failed", error: reason, retryInMs: Math.ceil(Math.max(backoff, asked)) };
}

/** Sends a claimed event once. It rejects only when the database fails. `onLateError` hears what a handler leaves behind. */
export async function attemptDelivery(
  subscriber: Subscriber,
  claim: Claim,
  { db, timeout, retry, stopped }: AttemptSetting,
  onLateError: (reason: string) => void,
): Promise<Outcome> {
  if (!subscriber.types.includes(claim.type)) {
    const error = `No running worker subscribes to "${claim.type}" any more. Add it again and resend, or unsubscribe.`;
    return { type: "failed", error };
  }
  // It counts, so that an event which crashes its handler's process backs off like any other.
  if (claim.wasCutOff) return failure("The worker died, or lost the database, during the attempt.", claim, retry);
  const event = await readClaimedEvent(db, claim);
  if (!event) return { type: "done" };
  if (stopped.aborted) return { type: "released" };

  const attempt = new AbortController();
  const { signal } = attempt;
  let isRunning = true;
  // As in a tool, a rejection that nothing handles fails the attempt and not the process. So does a signal's listener.
  const strays = {
    isRunning: () => isRunning,
    onError: (error: unknown) => (isRunning ? abort(error) : onLateError(reasonOf(error))),
  };
  const abort = (reason: unknown): void => catchStrays(strays, () => attempt.abort(reason));
  const stop = (): void => abort(new Error("The worker is stopping."));
  const deadline = setTimeout(() => abort(new Error(`No answer came within ${timeout} ms.`)), timeout);
  stopped.addEventListener("abort", stop);
  try {
    const send = async (): Promise<void> => subscriber.send(event, { attempt: claim.failures + 1, signal });
    await pTimeout(catchStrays(strays, send), { milliseconds: Infinity, signal });
    return { type: "done" };
  } catch (error) {
    return stopped.aborted ? { type: "released" } : failure(error, claim, retry);
  } finally {
    isRunning = false;
    clearTimeout(deadline);
    stopped.removeEventListener("abort", stop);
  }
}
