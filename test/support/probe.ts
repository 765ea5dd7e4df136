import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

type Report = Record<string, unknown>;

/** The outside world of a worker process's tools: it records what they report, and can keep them waiting. */
export async function startProbe() {
  const reports: { name: string; data: Report }[] = [];
  const holds = new Map<string, Promise<unknown>[]>();
  const arrivals = new EventEmitter();
  const server = createServer(async (request, response) => {
    const report = (await json(request)) as (typeof reports)[number];
    reports.push(report);
    arrivals.emit("report");
    await holds.get(report.name)?.shift();
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());

  const seen = (name: string) => reports.filter((report) => report.name === name).map(({ data }) => data);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    seen,
    /** The next report of this name gets no answer until `until` settles, which by default is never. */
    hold(name: string, until: Promise<unknown> = new Promise(() => {})) {
      holds.set(name, [...(holds.get(name) ?? []), until]);
    },
    async waitFor(name: string, count = 1) {
      while (seen(name).length < count) await once(arrivals, "report");
      return seen(name)[count - 1] as Report;
    },
  };
}
