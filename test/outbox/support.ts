import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { OutboxEvent } from "everloop";
import { Webhook } from "standardwebhooks";
import { onTestFinished, vi } from "vitest";
import { openDatabase } from "../../dist/prisma/database.js";

export const SECRET = `whsec_${Buffer.from("a key of thirty-two bytes, whole").toString("base64")}`;

/** Keeps what it is given, and lets a test wait for it. */
export function inbox<Item = OutboxEvent>() {
  const items: Item[] = [];
  const arrivals = new EventEmitter();
  return {
    items,
    add(item: Item) {
      items.push(item);
      arrivals.emit("item");
    },
    async first(count: number, matches: (item: Item) => boolean = () => true) {
      while (items.filter(matches).length < count) await once(arrivals, "item");
      return items.filter(matches).slice(0, count);
    },
  };
}

export interface Received {
  event: OutboxEvent;
  body: string;
  request: IncomingMessage;
}

/** Takes only what the format's own verifier accepts. `answer` may leave a request hanging. */
export async function startReceiver(
  answer: (response: ServerResponse, received: Received) => unknown = (response) => response.end(),
) {
  const requests = inbox<Received>();
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { data } = new Webhook(SECRET).verify(body, request.headers as Record<string, string>) as {
      data: OutboxEvent;
    };
    requests.add({ event: data, body, request });
    answer(response, { event: data, body, request });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { ...requests, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 20_000, interval: 20 });

/** In place of waiting: moves a time that is set into the past, by default a month. */
export async function backdate(url: string, table: string, column: string, where = "TRUE", ms = 30 * 24 * 3600_000) {
  const past = new Date(Date.now() - ms).toISOString().replace("Z", "+00:00");
  const sql = `UPDATE ${table} SET ${column} = '${past}' WHERE ${column} IS NOT NULL AND ${where}`;
  const db = await openDatabase(url);
  await db.write((tx) => tx.$executeRawUnsafe(sql)).finally(() => db.close());
}
