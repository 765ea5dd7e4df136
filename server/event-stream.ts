import type { Failure } from "../protocol/errors.js";
import { failureOf } from "./failures.js";

export interface Frame {
  id?: number;
  event?: string;
  data: unknown;
}

/** As a frame's data, it is written as the bare `[DONE]` that ends a stream of the AI SDK. */
export const DONE = Symbol("done");

/** Proxies close a connection that has been silent for 30 to 60 s. */
const KEEP_ALIVE_MS = 15_000;

const encoder = new TextEncoder();
const COMMENT = ":\n\n";

function encode({ id, event, data }: Frame): string {
  if (data === DONE) return "data: [DONE]\n\n";
  return `${id === undefined ? "" : `id: ${id}\n`}${event ? `event: ${event}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

/**
 * Server-sent events. A frame is made only when the connection has taken the one before, so a slow reader's backlog
 * stays in the database. `signal` aborts when the reader has gone.
 */
export function eventStream(
  request: Request,
  produce: (signal: AbortSignal) => AsyncIterable<Frame>,
  frameOfFailure: (failure: Failure) => Frame,
): Response {
  const gone = new AbortController();
  async function* texts(): AsyncGenerator<string> {
    // Sends the headers at once.
    yield COMMENT;
    try {
      for await (const frame of produce(gone.signal)) yield encode(frame);
    } catch (error) {
      if (!gone.signal.aborted) yield encode(frameOfFailure(failureOf(error)));
    }
  }
  const source = texts();
  async function stop(): Promise<void> {
    gone.abort();
    await source.return(undefined);
  }
  if (request.signal.aborted) void stop();
  request.signal.addEventListener("abort", stop);

  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const keepAlive = setInterval(() => {
          if (!isCancelled && controller.desiredSize === 0) controller.enqueue(encoder.encode(COMMENT));
        }, KEEP_ALIVE_MS);
        const { done, value } = await source.next().finally(() => clearInterval(keepAlive));
        if (isCancelled) return;
        if (done) controller.close();
        else controller.enqueue(encoder.encode(value));
      },
      cancel() {
        isCancelled = true;
        return stop();
      },
    },
    { highWaterMark: 0 },
  );
  const headers = { "content-type": "text/event-stream; charset=utf-8", "x-accel-buffering": "no" };
  return new Response(body, { headers });
}
