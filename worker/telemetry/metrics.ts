import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Origin, ToolRun } from "../../activities/step/runtime.js";
import { type GenerationRequest, modelNameOf } from "../../models/types.js";
import type { Database } from "../../prisma/database.js";
import { countDeliveries } from "../../prisma/outbox/backlog.js";
import type { SessionRecord } from "../../prisma/records.js";
import { readBacklog } from "../../prisma/store/backlog.js";
import type { EventBody } from "../../protocol/events.js";
import type { EndedTurn } from "./ended-turn.js";
import { inTime } from "./in-time.js";
import type { Measured, MeasuredModelCall } from "./measured.js";

const SECONDS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 900];
/** Tools that a function chooses may have any name, and each new label value costs Prometheus a series. */
const MOST_TOOLS = 200;
const OTHER = "other";

/** One worker's Prometheus metrics. No label holds anything that a user chooses. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly tools = new Set<string>();
  private readonly turns = this.histogram("turn_duration", "From a message to its reply", ["assistant", "outcome"]);
  private readonly firstTokens = this.histogram("time_to_first_token", "From a request to its first text", ["model"]);
  private readonly modelCalls = this.histogram("model_call_duration", "One attempt", ["model", "purpose", "outcome"]);
  private readonly toolCalls = this.histogram("tool_call_duration", "One attempt", ["tool", "outcome"]);
  private readonly tokens = this.counter("tokens", "Tokens used", ["assistant", "model", "type"]);
  private readonly retries = this.counter("retries", "Failed calls that are tried again", ["assistant", "kind"]);
  private readonly openTurns = new Gauge({
    name: "everloop_open_turns",
    help: "Turns that are queued or running, in the whole database",
    labelNames: ["status"],
    registers: [this.registry],
  });
  private readonly outboxEvents = new Gauge({
    name: "everloop_outbox_events",
    help: "Events that a subscriber has not heard, in the whole database",
    labelNames: ["subscriber", "status"],
    registers: [this.registry],
  });

  constructor(
    private readonly db: Database,
    private readonly assistants: ReadonlySet<string>,
  ) {}

  /** While the database is away, its counts are left out and the rest is still served. */
  async text(): Promise<string> {
    const [backlog, outbox] = await Promise.all([inTime(readBacklog(this.db)), inTime(countDeliveries(this.db))]);
    this.openTurns.reset();
    for (const [status, turns] of Object.entries(backlog ?? {})) this.openTurns.set({ status }, turns);
    this.outboxEvents.reset();
    for (const [subscriber, counts] of outbox ?? []) {
      for (const [status, events] of Object.entries(counts)) this.outboxEvents.set({ subscriber, status }, events);
    }
    return this.registry.metrics();
  }

  turn({ session, turn, startedAt, finishedAt }: EndedTurn): void {
    const labels = { assistant: this.assistantOf(session), outcome: turn.outcome ?? "failed" };
    this.turns.observe(labels, (finishedAt.getTime() - startedAt.getTime()) / 1000);
  }

  modelCall({ session }: Origin, { target, purpose }: GenerationRequest, call: MeasuredModelCall): void {
    const model = modelNameOf(target);
    this.modelCalls.observe({ model, purpose, outcome: outcomeOf(call) }, call.seconds);
    if (call.firstToken !== undefined && purpose === "turn") this.firstTokens.observe({ model }, call.firstToken);
    if ("error" in call) return;
    const { promptTokens, completionTokens, cachedTokens, cacheWriteTokens, reasoningTokens } = call.value.usage;
    const counts = {
      input: promptTokens,
      output: completionTokens,
      cached: cachedTokens,
      cache_write: cacheWriteTokens,
      reasoning: reasoningTokens,
    };
    for (const [type, tokens] of Object.entries(counts)) {
      if (tokens) this.tokens.inc({ assistant: this.assistantOf(session), model, type }, tokens);
    }
  }

  toolCall({ step: { name } }: ToolRun, call: Measured<unknown>): void {
    if (this.tools.size < MOST_TOOLS) this.tools.add(name);
    this.toolCalls.observe({ tool: this.tools.has(name) ? name : OTHER, outcome: outcomeOf(call) }, call.seconds);
  }

  event(session: SessionRecord, { type }: EventBody): void {
    if (type !== "model.retried" && type !== "tool.retried") return;
    this.retries.inc({ assistant: this.assistantOf(session), kind: type === "model.retried" ? "model" : "tool" });
  }

  /** A client may name any assistant. */
  private assistantOf({ assistant }: SessionRecord): string {
    return this.assistants.has(assistant) ? assistant : OTHER;
  }

  private histogram<Label extends string>(name: string, help: string, labelNames: Label[]): Histogram<Label> {
    const registers = [this.registry];
    return new Histogram({ name: `everloop_${name}_seconds`, help, labelNames, buckets: SECONDS, registers });
  }

  private counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `everloop_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}

function outcomeOf(call: Measured<unknown>): "ok" | "error" {
  return "error" in call ? "error" : "ok";
}
