// Replies as the AI SDK's UI message stream. One ends with its turn, or earlier when the turn waits for the page.
import { z } from "zod";
import type { Failure, Outcome } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import { DONE, eventStream, type Frame } from "../event-stream.js";
import { type Chunk, Page } from "./page.js";
import type { Reply } from "./reply.js";
import type { SentPart } from "./request.js";

export const streamOptions = {
  takeBack: z
    .enum(["resume", "reset-step", "never"])
    .default("resume")
    .describe("How text is taken back: by an error after which the page resumes, by a chunk of ai 7.1, or not at all."),
  cancelOnDisconnect: z
    .stringbool()
    .default(false)
    .describe("With true, stop() cancels the turn, and so does a reload."),
};
export type StreamOptions = z.output<z.ZodObject<typeof streamOptions>>;

const FINISH_REASONS: Partial<Record<Outcome, string>> = {
  completed: "stop",
  truncated: "length",
  refused: "content-filter",
};

function restarted(failure?: Failure): EverloopError {
  const cause = failure ? `The turn failed (${failure.code}: ${failure.message})` : "The reply began again";
  return new EverloopError(
    "REPLY_RESTARTED",
    `${cause}, and the page shows text that is not stored. Call resumeStream().`,
  );
}

async function* replyChunks(reply: Reply, page: Page, onlyStored: boolean, signal: AbortSignal): AsyncGenerator<Chunk> {
  const { turn } = reply;
  const events = turn.events({ after: reply.cursor, signal });
  try {
    for (;;) {
      if (!(yield* update(false))) throw restarted();
      if (reply.isPagesMove) {
        yield* page.close();
        return yield { type: "finish", finishReason: "tool-calls" };
      }
      const { done, value } = await events.next();
      if (done) break;
      await reply.apply(value);
    }
  } finally {
    await events.return(undefined);
  }

  const result = await turn.result({ signal }).catch((error) => {
    if (error instanceof EverloopError) return error;
    throw error;
  });
  const failure = result instanceof EverloopError ? result : undefined;
  if (!(result instanceof EverloopError)) reply.finish(result);
  if (!(yield* update(true))) throw restarted(failure);
  yield* page.close();
  if (result instanceof EverloopError) throw result;
  const messageMetadata = reply.shown().length > 0 ? reply.metadata : undefined;
  yield { type: "finish", finishReason: FINISH_REASONS[result.outcome] ?? "other", messageMetadata };

  function update(isFinal: boolean): Generator<Chunk, boolean> {
    return page.update(reply.shown(onlyStored), isFinal);
  }
}

/** `start` adds a message to the page, so it waits for something to show. A paused session's turn never has any. */
async function* withStart(reply: Reply, chunks: AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
  const start = { type: "start", messageId: reply.id };
  // It also clears the text that a resuming page has from before the reset.
  let hasStarted = reply.wasReset;
  if (hasStarted) yield start;
  for await (const chunk of chunks) {
    if (!hasStarted && chunk.type !== "finish") yield start;
    hasStarted = true;
    yield chunk;
  }
}

/** `held` is what the page has of the first reply. Only a resumed stream can hold several. */
export function chatStream(
  request: Request,
  replies: Reply[],
  held: SentPart[],
  { takeBack, cancelOnDisconnect }: StreamOptions,
): Response {
  async function* frames(signal: AbortSignal): AsyncGenerator<Frame> {
    for (const reply of replies) {
      const chunks = replyChunks(reply, new Page(held, takeBack === "reset-step"), takeBack === "never", signal);
      try {
        for await (const data of withStart(reply, chunks)) yield { data };
      } finally {
        if (cancelOnDisconnect && signal.aborted && !reply.isPagesMove) await reply.turn.cancel();
      }
      if (reply.isPagesMove) break;
    }
    yield { data: DONE };
  }
  const response = eventStream(request, frames, ({ code, message }) => ({
    data: { type: "error", errorText: `${code}: ${message}` },
  }));
  response.headers.set("x-vercel-ai-ui-message-stream", "v1");
  return response;
}
