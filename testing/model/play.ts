import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { chatFormat } from "./chat-format.js";
import { messagesFormat } from "./messages-format.js";
import type { CacheUse } from "./prompt-cache.js";
import { type Answer, type Gate, type Reply, type ScriptedText, says } from "./replies.js";
import { promptTokensOf, type ScriptedRequest, tokensIn } from "./request.js";
import { responsesFormat } from "./responses-format.js";

const FORMATS = { chat: chatFormat, responses: responsesFormat, messages: messagesFormat };
const LONG_TEXT = 10_000;
const STREAM_HEADERS = { "content-type": "text/event-stream" };

function piecesOf(text: ScriptedText): (string | Gate)[] {
  if (typeof text !== "string") return text;
  // Word by word, a megabyte would take hundreds of thousands of events.
  return text.match(text.length > LONG_TEXT ? /.{1,2000}/gsu : /\s*\S+|\s+/g) ?? [];
}

function frame(event: object | string): string {
  if (typeof event === "string") return event;
  return `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers: object = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

async function playAnswer(
  answer: Answer,
  request: ScriptedRequest,
  response: ServerResponse,
  cacheUse?: CacheUse,
): Promise<void> {
  const id = randomUUID().replaceAll("-", "").slice(0, 24);
  const head = { id, model: request.model, refusal: answer.ending === "refusal" };
  const format = FORMATS[request.api](head);
  const streaming = request.body.stream === true;
  let unsent = "";
  let characters = answer.reasoning?.length ?? 0;

  function queue(events: (object | string)[]): void {
    if (streaming) unsent += events.map(frame).join("");
  }

  function flush(): void {
    if (!streaming) return;
    if (!response.headersSent) response.writeHead(200, STREAM_HEADERS);
    response.write(unsent);
    unsent = "";
  }

  const pass = (gate: Gate): Promise<unknown> =>
    Promise.race([typeof gate === "function" ? gate() : gate, request.closed]);

  if (answer.after) await pass(answer.after);
  queue(format.start());
  if (answer.reasoning) queue(format.reasoning(answer.reasoning));
  if (answer.search) queue(format.search(answer.search));
  for (const piece of piecesOf(answer.text)) {
    const gate = typeof piece === "string" ? answer.chunkDelayMs && sleep(answer.chunkDelayMs) : piece;
    if (gate) {
      flush();
      await pass(gate);
      if (response.destroyed) return;
    }
    if (typeof piece !== "string") continue;
    characters += piece.length;
    queue(format.text(piece));
  }
  for (const [index, [name, input = {}]] of answer.calls.entries()) {
    const json = typeof input === "string" ? input : JSON.stringify(input);
    characters += name.length + json.length;
    queue(format.call({ id: `call_${id}${index}`, type: "function", function: { name, arguments: json } }));
  }

  if (answer.ending === "stall") return flush();
  if (answer.ending === "reset") {
    flush();
    response.socket?.end();
    return;
  }
  if (answer.ending !== "cut") {
    const usage = answer.usage ?? {
      promptTokens: promptTokensOf(request),
      ...cacheUse,
      completionTokens: tokensIn(characters),
    };
    queue(format.finish(answer.ending === "length", usage || undefined));
    if (!streaming) return sendJson(response, 200, format.whole());
  }
  flush();
  response.end();
}

export async function play(
  reply: Reply,
  request: ScriptedRequest,
  response: ServerResponse,
  cacheUse?: CacheUse,
): Promise<void> {
  if (typeof reply === "string") return playAnswer(says(reply), request, response, cacheUse);
  switch (reply.kind) {
    case "answer":
      return playAnswer(reply, request, response, cacheUse);
    case "failure":
      return sendJson(response, reply.status, reply.body, reply.headers);
    case "raw":
      response.writeHead(200, STREAM_HEADERS).end(reply.events.map(frame).join(""));
  }
}
