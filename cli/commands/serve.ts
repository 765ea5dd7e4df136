import { join } from "node:path";
import { type Client, connect } from "../../client/index.js";
import { serve as listen, type Server } from "../../server/index.js";
import { untilStopped } from "../connection.js";
import { type GlobalOptions, settingsFrom } from "../options.js";
import { print } from "../terminal.js";

export interface ServerFlags {
  host?: string;
  port?: number;
  allowOrigin?: string[];
}

function isPortTaken(error: unknown): boolean {
  return (error as { cause?: { code?: string } }).cause?.code === "EADDRINUSE";
}

function startServer(client: Client, { host, port, allowOrigin }: ServerFlags): Promise<Server> {
  return listen(client, { host, port, allowedOrigins: allowOrigin });
}

/** For development, where a second project may hold the usual port. A port that was asked for is never swapped. */
export function startDevServer(client: Client, flags: ServerFlags = {}): Promise<Server> {
  return startServer(client, flags).catch((error: unknown) => {
    if (flags.port !== undefined || !isPortTaken(error)) throw error;
    return startServer(client, { ...flags, port: 0 });
  });
}

/** Only a terminal is shown the token, because other output ends up in logs. */
export function announceServer(client: Client, { url, consoleUrl }: Server): void {
  print(`Console      ${process.stdout.isTTY ? consoleUrl : `${url}/console`}`);
  print(`API          ${url}/v1`);
  print(`Token        ${process.env.EVERLOOP_TOKEN?.trim() ? "EVERLOOP_TOKEN" : join(client.home, "token")}`);
}

export async function serve(options: GlobalOptions & ServerFlags): Promise<void> {
  const stopping = untilStopped();
  await using client = await connect(settingsFrom(options));
  await using server = await startServer(client, options);
  announceServer(client, server);
  await stopping;
}
