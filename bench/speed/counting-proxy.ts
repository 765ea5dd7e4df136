import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";

export interface CountingProxy extends Disposable {
  url: string;
  /** How often a client has begun to speak after the server had, over all connections. */
  roundTrips: number;
}

/** Stands in front of the PostgreSQL server at `url`. */
export async function countRoundTrips(url: string): Promise<CountingProxy> {
  const target = new URL(url);
  const [port, host] = [Number(target.port), target.hostname];
  const server = createServer({ noDelay: true }, (client) => {
    const database = connect({ port, host, noDelay: true });
    let isClientsTurn = true;
    client.on("data", () => {
      if (isClientsTurn) proxy.roundTrips++;
      isClientsTurn = false;
    });
    database.on("data", () => {
      isClientsTurn = true;
    });
    client.on("error", () => database.destroy()).pipe(database);
    database.on("error", () => client.destroy()).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  target.port = String((server.address() as AddressInfo).port);
  const proxy = { url: target.href, roundTrips: 0, [Symbol.dispose]: () => void server.close() };
  return proxy;
}
