import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Worker } from "@temporalio/worker";
import { Registry } from "prom-client";
import type { Database } from "../../prisma/database.js";
import { readBacklog } from "../../prisma/store/backlog.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { inTime, PATIENCE_MS } from "./in-time.js";
import type { Metrics } from "./metrics.js";

type Answer = [status: number, body: string, type: string];

function json(status: number, body: object): Answer {
  return [status, `${JSON.stringify(body)}\n`, "application/json"];
}

/** What Prometheus and an orchestrator ask of a worker. */
export class Monitor {
  url: string | undefined;
  private worker: Worker | undefined;
  private readonly server: Server = createServer(async (request, response) => {
    const [status, body, type] = await this.answer(request.url?.split("?")[0]);
    response.writeHead(status, { "content-type": type }).end(body);
  });

  private constructor(
    private readonly db: Database,
    private readonly metrics: Metrics,
  ) {}

  static async listen(db: Database, metrics: Metrics, port: number, host: string): Promise<Monitor> {
    const monitor = new Monitor(db, metrics);
    await once(monitor.server.listen(port, host).unref(), "listening").catch((cause) => {
      const message = `Metrics and health cannot be served on ${host}:${port} (${messageOf(cause)}). Give each worker its own EVERLOOP_MONITOR_PORT, and check EVERLOOP_MONITOR_HOST.`;
      throw new EverloopError("INVALID_SETTINGS", message, { cause });
    });
    const address = monitor.server.address() as AddressInfo;
    monitor.url = `http://${address.family === "IPv6" ? `[${address.address}]` : address.address}:${address.port}`;
    return monitor;
  }

  watch(worker: Worker): void {
    this.worker = worker;
  }

  async close(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, "close");
  }

  private async answer(path: string | undefined): Promise<Answer> {
    const worker = this.worker?.getState().toLowerCase() ?? "starting";
    if (path === "/metrics") return [200, await this.metrics.text(), Registry.PROMETHEUS_CONTENT_TYPE];
    // Not the database or Temporal: restarting a worker would not bring them back.
    if (path === "/healthz") return json(worker === "failed" ? 503 : 200, { worker });
    if (path !== "/readyz") return json(404, { paths: ["/metrics", "/healthz", "/readyz"] });
    const answers = await Promise.all([inTime(readBacklog(this.db)), inTime(this.askTemporal())]);
    const [database, temporal] = answers.map((answer) => (answer ? "up" : "down"));
    return json(worker === "running" && answers.every(Boolean) ? 200 : 503, { worker, database, temporal });
  }

  private async askTemporal(): Promise<unknown> {
    const connection = this.worker?.connection;
    return connection?.withDeadline(Date.now() + PATIENCE_MS, () => connection.workflowService.getSystemInfo({}));
  }
}
