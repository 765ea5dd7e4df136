import { createParser } from "eventsource-parser";
import { LIMITS } from "../../protocol/limits.js";
import { replyError } from "../classify-error.js";
import { isRecord, parseJson } from "../loose-json.js";
import { replyTooLarge } from "../reply-limits.js";
import { type Deadlines, Watchdog } from "../watchdog.js";
import type { Assembler } from "./adapter.js";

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
  deadlines: Deadlines,
  signal: AbortSignal,
): Promise<{ sawDone: boolean }> {
  using watchdog = new Watchdog(deadlines, signal);
  const bytesRead = { all: 0, ofEvent: 0 };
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

  try {
    const response = await send(watchdog.signal);
    const decoder = new TextDecoder();
    let unframed = "";
    for await (const bytes of response.body ?? []) {
      const text = decoder.decode(bytes, { stream: true });
      const before = events;
      feeding = true;
      bytesRead.all += bytes.length;
      bytesRead.ofEvent += bytes.length;
      if (bytesRead.all > LIMITS.replyStreamBytes) throw replyTooLarge(`${LIMITS.replyStreamBytes} bytes`);
      if (bytesRead.ofEvent > LIMITS.replyEventBytes)
        throw replyTooLarge(`${LIMITS.replyEventBytes} bytes in one event`);
      parser.feed(text);
      feeding = false;
      if (events === 0) unframed += text;
      // Comments and pings show that the connection lives, not that the model does.
      if (events === before) continue;
      bytesRead.ofEvent = 0;
      watchdog.heard(sawDone ? CLOSE_WAIT_MS : assembler.finished ? USAGE_WAIT_MS : undefined);
    }
    feeding = true;
    // The last event may lack its blank line.
    parser.feed("\n\n");
    if (events === 0) addWholeBody(unframed, response.headers.get("content-type") ?? "", assembler);
  } catch (error) {
    signal.throwIfAborted();
    // A connection that breaks after the reply is whole has cost at most the usage.
    if (feeding || !(assembler.finished || sawDone)) throw watchdog.signal.reason ?? error;
  }
  return { sawDone };
}
