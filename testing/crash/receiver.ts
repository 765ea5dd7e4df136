import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { LOOPBACK } from "../internals.js";
import type { Heard } from "./notes.js";

/** Stands in for the receivers of the app's webhooks. Each posts to the path of its name. */
export async function startReceiver(heard: Heard[]): Promise<{ url: string; close(): void }> {
  const server = createServer(async (request, response) => {
    // A request breaks off when its worker is killed.
    const body = (await json(request).catch(() => undefined)) as { data: Heard } | undefined;
    if (body)
      heard.push({ subscriber: `${request.url?.slice(1)}`, sessionId: body.data.sessionId, cursor: body.data.cursor });
    response.writeHead(body ? 204 : 400).end();
  });
  await once(server.listen(0, LOOPBACK), "listening");
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
