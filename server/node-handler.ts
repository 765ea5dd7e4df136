import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";

export type NodeHandler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

function bytesOf(body: unknown): Buffer {
  return Buffer.isBuffer(body) ? body : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
}

/**
 * The app as a handler for Express or `node:http`. It also takes a body that `express.json()` has read already.
 * @example
 * import express from "express";
 *
 * express().use("/assistant", nodeHandler(createApp(client, { authorize: bearerToken("a-long-secret") })));
 */
export function nodeHandler(app: Pick<Hono, "fetch">): NodeHandler {
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  return (request: IncomingMessage & { body?: unknown; rawBody?: Buffer }, response) => {
    // The adapter reads `rawBody` in place of the stream.
    if (request.readableEnded && !Buffer.isBuffer(request.rawBody)) request.rawBody = bytesOf(request.body ?? "");
    return listener(request, response);
  };
}
