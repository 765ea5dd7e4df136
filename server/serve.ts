import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { z } from "zod";
import type { Client } from "../client/index.js";
import { validate } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import { type AppOptions, createApp } from "./app.js";
import { failureResponse } from "./failures.js";
import { nodeHandler } from "./node-handler.js";
import { bearerToken, resolveToken } from "./token.js";

const DEFAULT_PORT = 7420;
const PUBLIC_TOKEN_LENGTH = 16;
const DRAIN_MS = 1000;

export interface ServeOptions extends Omit<AppOptions, "authorize" | "basePath"> {
  /** Default: `127.0.0.1`. */
  host?: string;
  /** Default: 7420. With 0, any free port. */
  port?: number;
  /** Default: `EVERLOOP_TOKEN`, else one that is generated and kept in the home folder's file `token`. */
  token?: string;
}

export interface Server extends AsyncDisposable {
  url: string;
  /** Opens the console signed in. It holds the token, so keep it out of logs. */
  consoleUrl: string;
  /** Ends every connection. Turns go on, and the client stays open. */
  close(): Promise<void>;
}

const addressSchema = z.object({
  host: z.string().trim().min(1).default("127.0.0.1"),
  port: z.int().min(0).max(65_535).default(DEFAULT_PORT),
});

function urlOf(host: string, port: number): string {
  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
  return `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${port}`;
}

/**
 * Serves the API and the console to whoever has the token.
 * @example
 * const server = await serve(client, { port: 7420 });
 * console.log(`The API is at ${server.url}/v1`);
 * @throws EverloopError `INVALID_SETTINGS`
 */
export async function serve(client: Client, options: ServeOptions = {}): Promise<Server> {
  const { host: _host, port: _port, token: given, ...appOptions } = options;
  const { host, port } = validate(addressSchema, options, "INVALID_SETTINGS", "An option of the server");
  const token = resolveToken(given, client.home);
  if (token.length < PUBLIC_TOKEN_LENGTH && !/^(localhost|::1|127(\.\d+){3})$/i.test(host)) {
    const message = `Other machines can reach ${host}, and the token is short enough to guess. Use ${PUBLIC_TOKEN_LENGTH} characters or more.`;
    throw new EverloopError("INVALID_SETTINGS", message);
  }

  const app = createApp(client, { ...appOptions, authorize: bearerToken(token) });
  app.get("/", (c) => c.redirect("console"));
  app.get("/healthz", (c) => c.text("ok\n"));
  app.get("/readyz", (c) =>
    client.workers().then(
      () => c.text("ok\n"),
      () => c.text("not ready\n", 503),
    ),
  );
  app.notFound(() =>
    failureResponse(new EverloopError("NOT_FOUND", "The API is under /v1, and the console at /console.")),
  );

  const server = createServer(nodeHandler(app));
  await once(server.listen(port, host), "listening").catch((cause) => {
    const message = `The server cannot listen on ${host}, port ${port}: ${messageOf(cause)}. Choose another port or host.`;
    throw new EverloopError("INVALID_SETTINGS", message, { cause });
  });
  const closed = new Promise<void>((resolve) => server.once("close", resolve));
  function close(): Promise<void> {
    server.close();
    // Short requests may finish. A stream or a wait would never end by itself, and its caller can resume it.
    const timer = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
    return closed.finally(() => clearTimeout(timer));
  }
  const url = urlOf(host, (server.address() as AddressInfo).port);
  return { url, consoleUrl: `${url}/console#token=${encodeURIComponent(token)}`, close, [Symbol.asyncDispose]: close };
}
