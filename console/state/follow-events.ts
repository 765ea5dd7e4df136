import { createParser } from "eventsource-parser";
import { EverloopError, hasCode } from "../../protocol/errors.js";
import type { SessionEvent } from "../../server/api-types.js";
import { open } from "./api.js";

export const RETRY_MS = 1000;

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Whether trying again is of no use, because the session or the place in its events is gone. */
export function isFinal(error: unknown): boolean {
  return hasCode(
    error,
    "SESSION_NOT_FOUND",
    "SESSION_ERASED",
    "INVALID_SESSION_ID",
    "INVALID_ARGUMENT",
    "CURSOR_EXPIRED",
  );
}

async function readStream(target: string, signal: AbortSignal, onEvent: (event: SessionEvent) => void): Promise<void> {
  const parser = createParser({
    onEvent({ event, data }) {
      const value = JSON.parse(data);
      if (event === "error") throw new EverloopError(value.error.code, value.error.message);
      onEvent(value);
    },
  });
  // EventSource cannot send the token in a header.
  const { body } = await open(target, { signal });
  await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: (text) => parser.feed(text) }));
}

/** Gives every event after a cursor exactly once, through lost connections, until `signal` aborts. `onReturn` follows an absence. */
export async function followEvents(
  base: string,
  from: number,
  signal: AbortSignal,
  onEvent: (event: SessionEvent) => void,
  onReturn: () => void,
): Promise<void> {
  let after = from;
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    // A browser has six connections to a server for all its tabs, so a hidden tab gives its own back.
    const connection = new AbortController();
    const hangUp = (): void => connection.abort();
    document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
    signal.addEventListener("abort", hangUp, { signal: connection.signal });
    if (document.hidden) {
      await new Promise((resolve) => connection.signal.addEventListener("abort", resolve));
      continue;
    }
    if (!isFirst) onReturn();
    await readStream(`${base}/events?after=${after}`, connection.signal, (event) => {
      after = event.cursor;
      onEvent(event);
    }).catch((error) => {
      if (isFinal(error)) throw error;
    });
    hangUp();
    await pause(RETRY_MS);
  }
}
