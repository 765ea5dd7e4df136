import type { Origin, ToolRun } from "../../activities/step/runtime.js";
import type { Generation, GenerationRequest } from "../../models/types.js";
import type { Database } from "../../prisma/database.js";
import type { NewEvent, SessionRecord } from "../../prisma/records.js";
import type { WorkerSettings } from "../options.js";
import { readEndedTurn } from "./ended-turn.js";
import { lineFor } from "./event-log.js";
import { Log } from "./log.js";
import { type MeasuredModelCall, measure, secondsSince, unwrap } from "./measured.js";
import type { Metrics } from "./metrics.js";
import type { Monitor } from "./monitor.js";
import { currentTracing, flushSpans, type Tracing } from "./tracing.js";

/**
 * Logs, metrics and spans. They come from three places: committed events, model calls and runs of tools. Workflows
 * know nothing of them, so turning them on or off cannot change a replay.
 */
export class Telemetry {
  readonly log: Log;
  monitor: Monitor | undefined;
  private metrics: Metrics | undefined;
  private readonly pending = new Set<Promise<void>>();

  constructor(
    private readonly db: Database,
    private readonly settings: WorkerSettings,
    private readonly assistants: ReadonlySet<string>,
  ) {
    this.log = new Log(settings);
  }

  /** Asked each time, because a program may register OpenTelemetry after it has started Everloop. */
  private get tracing(): Tracing | undefined {
    return currentTracing(this.settings.traceContent);
  }

  async open(): Promise<void> {
    this.db.observer = (session, events) => this.committed(session, events);
    const { monitorPort, monitorHost } = this.settings;
    if (monitorPort === undefined) return;
    const [{ Metrics }, { Monitor }] = await Promise.all([import("./metrics.js"), import("./monitor.js")]);
    this.metrics = new Metrics(this.db, this.assistants);
    this.monitor = await Monitor.listen(this.db, this.metrics, monitorPort, monitorHost);
  }

  async close(): Promise<void> {
    this.db.observer = undefined;
    await Promise.all(this.pending);
    await Promise.all([flushSpans(), this.monitor?.close()]);
  }

  async modelCall(
    origin: Origin,
    request: GenerationRequest,
    generate: (request: GenerationRequest) => Promise<Generation>,
  ): Promise<Generation> {
    const { metrics, tracing } = this;
    if (!metrics && !tracing) return generate(request);
    const start = performance.now();
    let firstToken: number | undefined;
    const onDelta: GenerationRequest["onDelta"] = (delta) => {
      firstToken ??= secondsSince(start);
      request.onDelta?.(delta);
    };
    const call = async (): Promise<MeasuredModelCall> => ({
      ...(await measure(() => generate({ ...request, onDelta }))),
      firstToken,
    });
    const measured = await (tracing?.modelCall(origin, request, call) ?? call());
    metrics?.modelCall(origin, request, measured);
    return unwrap(measured);
  }

  async toolCall(run: ToolRun, work: () => Promise<unknown>): Promise<unknown> {
    const { metrics, tracing } = this;
    if (!metrics && !tracing) return work();
    const measured = await (tracing?.toolCall(run, () => measure(work)) ?? measure(work));
    metrics?.toolCall(run, measured);
    return unwrap(measured);
  }

  private committed(session: SessionRecord, events: NewEvent[]): void {
    for (const { turnId, body } of events) {
      const [level, fields] = lineFor(body) ?? [];
      if (!level) continue;
      const about = { sessionId: session.id, turnId, assistant: session.assistant };
      if (this.log.shows(level)) this.log.write(level, body.type, { ...about, ...fields });
      this.metrics?.event(session, body);
      if (body.type === "turn.finished" || body.type === "turn.failed") this.turnEnded(session, turnId);
    }
  }

  private turnEnded(session: SessionRecord, turnId: string): void {
    const { metrics, tracing } = this;
    if (!metrics && !tracing) return;
    const recording = readEndedTurn(this.db, session, turnId)
      .then((ended) => {
        if (!ended) return;
        metrics?.turn(ended);
        tracing?.turn(ended);
      })
      // The database went away just after the commit. The turn is safe, and only its measurement is lost.
      .catch(() => {})
      .finally(() => this.pending.delete(recording));
    this.pending.add(recording);
  }
}
