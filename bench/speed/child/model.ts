// A Chat Completions server that answers at once. It does far less than the tests' scripted model, to cost less.
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { BULKY, GREETING, MODEL, now, proseFor, replyFor, resultFor, TOOL, TOOL_CALLS } from "../work.ts";
import { serve } from "./serve.ts";

interface Message {
  role: string;
  content: string | { text?: string }[] | null;
}

/** What the model saw of one turn. */
export interface Seen {
  calls: number;
  firstAt: number;
  /** In the first request. */
  earlierResults: number;
}

const TOKEN_INTERVAL_MS = 20;
const FACT = JSON.stringify({ operations: [{ action: "add", content: "User works on cases" }] });

const seen = new Map<string, Seen>();
let waitingStreams: (() => void)[] = [];
let serial = 0;
let onStream: ((at: number) => void) | undefined;

function textOf(message: Message | undefined): string {
  const content = message?.content ?? "";
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}

function chunk(delta: object, finish: string | null, usage?: object): string {
  const choices = [{ index: 0, delta, finish_reason: finish }];
  return `data: ${JSON.stringify({ id: `reply-${serial}`, object: "chat.completion.chunk", created: 1, model: MODEL, choices, usage })}\n\n`;
}

/** Each token is the time at which it left. */
async function streamTimes(response: ServerResponse, tokens: number, together: number): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  await new Promise<void>((resolve) => {
    if (waitingStreams.push(resolve) < together) return;
    for (const release of waitingStreams) release();
    waitingStreams = [];
  });
  // At random, so that the first token keeps no step with a reader's poll.
  const start = now() + 100 + Math.random() * 100;
  for (let token = 0; token < tokens; token++) {
    await delay(Math.max(0, start + token * TOKEN_INTERVAL_MS - now()));
    response.write(chunk({ role: "assistant", content: `${now().toFixed(1)};` }, null));
  }
  response.end(`${chunk({}, "stop")}data: [DONE]\n\n`);
}

function nextStep(messages: Message[], arrivedAt: number): { content: string | null; tool_calls?: object[] } {
  const opening = messages.findLastIndex(({ role }) => role === "user");
  const tag = /<([^<>]+)>\?$/.exec(textOf(messages[opening]))?.[1];
  if (!tag) return { content: GREETING };
  const earlierResults = messages.filter(({ role }) => role === "tool").length;
  const turn = seen.get(tag) ?? { calls: 0, firstAt: arrivedAt, earlierResults };
  seen.set(tag, { ...turn, calls: turn.calls + 1 });

  const results = messages.slice(opening).filter(({ role }) => role === "tool");
  const isWrong = (result: Message, step: number): boolean => {
    // To fit the window, a bulky result may be cut, and may become a stub once the model has read it.
    const isStub = step < results.length - 1 && textOf(result).includes("Call read_result with id");
    const bulkyPart = isStub ? 100 : 1000;
    const compared = tag.includes(BULKY) ? bulkyPart : undefined;
    return textOf(result).slice(0, compared) !== resultFor(`${tag}:${step}`).slice(0, compared);
  };
  if (results.some(isWrong)) return { content: "A tool's result reached the model changed." };
  if (results.length === TOOL_CALLS) return { content: replyFor(tag) };
  const call = { name: TOOL.name, arguments: JSON.stringify({ key: `${tag}:${results.length}` }) };
  return { content: null, tool_calls: [{ index: 0, id: `call_${serial}`, type: "function", function: call }] };
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const arrivedAt = now();
  const body = (await json(request).catch(() => undefined)) as { messages?: Message[]; stream?: boolean } | undefined;
  if (!body?.messages) return void response.writeHead(404).end();
  serial++;
  const purpose = request.headers["x-everloop-purpose"] ?? "turn";
  const stream = /^Stream (\d+) tokens beside (\d+)/.exec(textOf(body.messages.at(-1)));
  if (stream && purpose === "turn") {
    onStream?.(arrivedAt);
    return streamTimes(response, Number(stream[1]), Number(stream[2]));
  }

  const aside = purpose === "memory" ? FACT : proseFor("Summary:", 2000);
  const step = purpose === "turn" ? nextStep(body.messages, arrivedAt) : { content: aside };
  const message = { role: "assistant", ...step };
  const finish = step.content === null ? "tool_calls" : "stop";
  const [prompt_tokens, completion_tokens] = [Math.ceil(Number(request.headers["content-length"] ?? 0) / 4), 50];
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json");
  if (body.stream) return void response.end(`${chunk(message, null)}${chunk({}, finish, usage)}data: [DONE]\n\n`);
  const choices = [{ index: 0, message, finish_reason: finish }];
  response.end(
    JSON.stringify({ id: `reply-${serial}`, object: "chat.completion", created: 1, model: MODEL, choices, usage }),
  );
});

const methods = {
  async listen(): Promise<string> {
    await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  },
  /** Resolves to the time at which the next request for a stream arrives. */
  nextStream(): Promise<number> {
    return new Promise((resolve) => {
      onStream = resolve;
    });
  },
  take(tag: string): Seen | undefined {
    const turn = seen.get(tag);
    seen.delete(tag);
    return turn;
  },
};
export type ModelMethods = typeof methods;
serve(methods);
