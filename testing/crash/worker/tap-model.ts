import { createParser } from "eventsource-parser";
import { digestOf } from "../../../conversation/ids.js";
import type { Work } from "../notes.js";
import { currentReach, type Reach } from "./attempts.js";

const FIRST_CONTENT = /"(content|arguments|delta)":"[^"]/;
const LAST_EVENT = /^\[DONE]$|"type":"response\.(completed|incomplete)"/;

/** Passes a stream on event by event. It pauses after the first words, and again when the provider has finished. */
async function* withPauses(body: ReadableStream<Uint8Array>, reach: Reach, work: Work): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  const events: { event?: string; data: string }[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  let hasBegun = false;
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    for (const { event, data } of events.splice(0)) {
      if (LAST_EVENT.test(data)) await reach({ phase: "effect", work });
      yield Buffer.from(`${event ? `event: ${event}\n` : ""}data: ${data}\n\n`);
      if (hasBegun || !FIRST_CONTENT.test(data)) continue;
      hasBegun = true;
      await reach({ phase: "during", work });
    }
  }
}

/** Reports the boundaries inside each call to the model at `baseURL`. Every other request passes untouched. */
export function tapModel(baseURL: string): void {
  const { fetch } = globalThis;
  const callsMade = new WeakMap<Reach, number>();
  globalThis.fetch = async (url, init) => {
    const reach = currentReach();
    const response = await fetch(url, init);
    if (!reach || !response.url.startsWith(baseURL) || !response.ok || !response.body) return response;
    const nth = callsMade.get(reach) ?? 0;
    callsMade.set(reach, nth + 1);
    const work: Work = { kind: "model", nth, digest: digestOf(String(init?.body)) };
    if (response.headers.get("content-type") === "text/event-stream") {
      return new Response(withPauses(response.body, reach, work), response);
    }
    await reach({ phase: "effect", work });
    return response;
  };
}
