import { createParser } from "eventsource-parser";
import { replyError } from "../classify-error.js";
import { isRecord, parseJson } from "../loose-json.js";
import type { Assembler } from "./adapter.js";

export interface Deadlines {
  firstChunkMs: number;
  idleMs: number;
  totalMs: number;
}

// Once a reply is whole, only its usage is still worth a wait.
const USAGE_WAIT_MS = 5000;
// Reading to the end lets the connection be used again.
const CLOSE_WAIT_MS = 250;

function addWholeBody(body: string, contentType: string, assembler: Assembler): void {
  const parsed = parseJson(body);
  if (parsed === undefined && contentType.includes("html")) {
    throw replyError({ status_code: 404, message: "The reply is a web page." });
  }
  for (const event of [parsed].flat().filter(isRecord)) {
    // An error body may be flat, and come with status 200.
    if (!event.choices && !event.output && !event.error && (event.message || event.detail)) throw replyError(event);
    assembler.add(event);
  }
}

/**
 * Feeds a reply to the assembler, within the deadlines. The client's own stream reader is passed over: it hides
 * `[DONE]`, ends silently on abort, and yields nothing for a body that is plain JSON.
 */
export async function readStream(
  send: (signal: AbortSignal) => Promise<Response>,
  assembler: Assembler,
  { firstChunkMs, idleMs, totalMs }: Deadlines,
  signal: AbortSignal,
): Promise<{ sawDone: boolean }> {
  const connection = new AbortController();
  const hangUp = (): void => connection.abort(signal.reason);
  const deadline = (ms: number, problem: string, setting: keyof Deadlines): NodeJS.Timeout =>
    setTimeout(() => connection.abort(new Error(`${problem} ${ms / 1000} s (provider.timeouts.${setting}).`)), ms);
  const total = deadline(totalMs, "The reply was not finished after", "totalMs");
  let silence = deadline(firstChunkMs, "The reply had not started after", "firstChunkMs");
  let events = 0;
  let sawDone = false;
  let feeding = false;

  const parser = createParser({
    onEvent({ event, data }): void {
      if (sawDone || event === "ping" || !data.trim()) return;
      sawDone = data.startsWith("[DONE]");
      const parsed = sawDone ? {} : parseJson(data);
      if (isRecord(parsed) && (parsed.type === "ping" || parsed.type === "keepalive")) return;
      events++;
      if (event === "error") throw replyError((isRecord(parsed) && parsed.error) || parsed || data);
      if (parsed === undefined) throw replyError("The stream held an event that is not JSON.");
      for (const item of [parsed].flat()) if (isRecord(item)) assembler.add(item);
    },
  });

  signal.addEventListener("abort", hangUp);
  try {
    signal.throwIfAborted();
    const response = await send(connection.signal);
    const decoder = new TextDecoder();
    let unframed = "";
    for await (const bytes of response.body ?? []) {
      const text = decoder.decode(bytes, { stream: true });
      const before = events;
      feeding = true;
      parser.feed(text);
      feeding = false;
      if (events === 0) unframed += text;
      // Comments and pings show that the connection lives, not that the model does.
      if (events === before) continue;
      clearTimeout(silence);
      const waitMs = sawDone ? CLOSE_WAIT_MS : assembler.finished ? USAGE_WAIT_MS : idleMs;
      silence = deadline(Math.min(waitMs, idleMs), "The reply stalled for", "idleMs");
    }
    feeding = true;
    // The last event may lack its blank line.
    parser.feed("\n\n");
    if (events === 0) addWholeBody(unframed, response.headers.get("content-type") ?? "", assembler);
  } catch (error) {
    signal.throwIfAborted();
    // A connection that breaks after the reply is whole has cost at most the usage.
    if (feeding || !(assembler.finished || sawDone)) throw connection.signal.reason ?? error;
  } finally {
    clearTimeout(total);
    clearTimeout(silence);
    signal.removeEventListener("abort", hangUp);
  }
  return { sawDone };
}
