import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { serve } from "@hono/node-server";
import { Webhook } from "standardwebhooks";

export interface Listening extends AsyncDisposable {
  url: string;
}

/** On a free port of this machine. */
export async function listen(fetch: (request: Request) => Promise<Response>): Promise<Listening> {
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }) as Server;
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    [Symbol.asyncDispose]: async () => server.close().closeAllConnections(),
  };
}

export function newSigningSecret(): string {
  return `whsec_${randomBytes(32).toString("base64")}`;
}

/** The body of a request in the Standard Webhooks format, or `undefined` if its signature is wrong. */
export async function verified<Body>(request: Request, secret: string): Promise<Body | undefined> {
  const body = await request.text();
  try {
    return new Webhook(secret).verify(body, Object.fromEntries(request.headers)) as Body;
  } catch {
    return undefined;
  }
}
