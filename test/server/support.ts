import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Client } from "everloop";
import { type ServeOptions, serve } from "everloop/server";
import type { Hono } from "hono";
import { onTestFinished } from "vitest";

export const TOKEN = "a-token-for-the-tests";

/** Calls the API with one token. A string or bytes are sent as they are, and anything else as JSON. */
export function callerOf(url: string, token = TOKEN) {
  const send = (method: string, path: string, body?: unknown, init: RequestInit = {}) =>
    fetch(`${url}/v1${path}`, {
      method,
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      ...init,
      headers: { authorization: `Bearer ${token}`, ...init.headers },
    });
  const call = async (...request: Parameters<typeof send>) => {
    const response = await send(...request);
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  };
  return {
    send,
    call,
    get: async (path: string) => (await call("GET", path)).body,
    post: async (path: string, body?: unknown) => (await call("POST", path, body)).body,
  };
}

export async function startServer(client: Client, options: ServeOptions = {}) {
  const server = await serve(client, { port: 0, token: TOKEN, ...options });
  onTestFinished(() => server.close());
  return { ...server, ...callerOf(server.url) };
}

/** A user's own server, on the adapter's defaults, which replace the global Request and Response. Resolves to its address. */
export async function listen(app: Hono) {
  const server = createServer(getRequestListener(app.fetch));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The frames of an event stream, up to the first that `isLast` accepts. Then it hangs up. */
export async function readFrames(response: Response, isLast: (data: Record<string, unknown>) => boolean = () => false) {
  const frames = [];
  const body = response.body as ReadableStream;
  for await (const frame of body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream())) {
    const data = JSON.parse(frame.data);
    frames.push({ ...frame, data });
    if (isLast(data)) break;
  }
  return frames;
}
