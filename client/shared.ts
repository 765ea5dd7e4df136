import { digestOf } from "../conversation/ids.js";
import { type Client, connect } from "./client.js";
import type { ClientOptions } from "./link.js";

// On the process, because a bundler makes copies of this module, and a reload runs them again.
const CLIENTS = Symbol.for("everloop.sharedClients");
const holder = globalThis as { [CLIENTS]?: Map<string, Promise<Client>> };
holder[CLIENTS] ??= new Map();
const clients = holder[CLIENTS];

/**
 * Like `connect`, but every call with the same options gets the same client, also after a hot reload. It stays open
 * for the life of the process, so do not close it.
 * @example
 * const session = await (await sharedClient()).getSession("ticket-42");
 */
export function sharedClient(options: ClientOptions = {}): Promise<Client> {
  // A reload makes a function anew, with the same text.
  const key = digestOf(JSON.stringify(options, (_key, value) => (typeof value === "function" ? String(value) : value)));
  const client =
    clients.get(key) ??
    connect(options).catch((error) => {
      clients.delete(key);
      throw error;
    });
  clients.set(key, client);
  return client;
}
