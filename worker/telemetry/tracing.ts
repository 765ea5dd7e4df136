import {
  type Attributes,
  type Context,
  context,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  TraceFlags,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import type { Origin, ToolRun } from "../../activities/step/runtime.js";
import { digestOf } from "../../conversation/ids.js";
import { type GenerationRequest, modelNameOf } from "../../models/types.js";
import { messageOf } from "../../protocol/errors.js";
import { aboutReply, aboutRequest, aboutUsage, asText, messagesIn, messagesOut } from "./attributes.js";
import type { EndedTurn } from "./ended-turn.js";
import { inTime } from "./in-time.js";
import { errorTypeOf, type Measured, type MeasuredModelCall } from "./measured.js";

const provider = (): ProxyTracerProvider => trace.getTracerProvider() as ProxyTracerProvider;

/** `undefined` until the program has registered an OpenTelemetry SDK. */
export function currentTracing(withContent: boolean): Tracing | undefined {
  const tracer = provider().getDelegateTracer("everloop");
  return tracer && new Tracing(tracer, withContent);
}

/** A worker that stops is usually followed by the end of its process, which would lose the last batch. */
export async function flushSpans(): Promise<void> {
  const sdk = provider().getDelegate() as { forceFlush?(): Promise<void> };
  if (sdk.forceFlush) await inTime(sdk.forceFlush());
}

/** A turn's ids follow from its rows, so every worker arrives at the same ones and none has to be handed on. */
function spanContextOf({ session, turn, parent }: Origin): SpanContext {
  const own = digestOf(session.incarnation, turn?.id ?? null, turn?.sequence ?? null);
  const traceId = parent ? spanContextOf(parent).traceId : own;
  return { traceId, spanId: digestOf(own).slice(0, 16), traceFlags: TraceFlags.SAMPLED, isRemote: true };
}

function below(origin: Origin): Context {
  return origin.turn ? trace.setSpanContext(ROOT_CONTEXT, spanContextOf(origin)) : ROOT_CONTEXT;
}

function aboutOrigin({ session, turn }: Origin): Attributes {
  return { "gen_ai.agent.name": session.assistant, "gen_ai.conversation.id": session.id, "everloop.turn.id": turn?.id };
}

/** Spans by OpenTelemetry's conventions for generative AI. */
export class Tracing {
  constructor(
    private readonly tracer: Tracer,
    private readonly withContent: boolean,
  ) {}

  /** Made when the turn has ended, by whichever worker ended it. */
  turn(ended: EndedTurn): void {
    const { session, turn, parent } = ended;
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      ...aboutOrigin(ended),
      ...aboutUsage(turn.usage),
      "everloop.turn.outcome": turn.outcome ?? "failed",
    };
    const options = { attributes, startTime: ended.startedAt };
    const span = this.tracer.startSpan(`invoke_agent ${session.assistant}`, options, below(parent ?? ended));
    // The API cannot start a span under an id that its children have used already, so it gets that id here.
    // A provider that ignores this still has the span in the right trace, beside them.
    Reflect.set(span.spanContext(), "spanId", spanContextOf(ended).spanId);
    if (!parent) for (const link of ["parentSpanContext", "parentSpanId"]) Reflect.set(span, link, undefined);
    if (turn.error) this.fail(span, turn.error.code, turn.error.message);
    else this.addContent(span, () => messagesOut({ role: "assistant", content: turn.response }, "stop"));
    span.end(ended.finishedAt);
  }

  modelCall(
    origin: Origin,
    request: GenerationRequest,
    call: () => Promise<MeasuredModelCall>,
  ): Promise<MeasuredModelCall> {
    const attributes = { "gen_ai.operation.name": "chat", ...aboutOrigin(origin), ...aboutRequest(request) };
    const options = { kind: SpanKind.CLIENT, attributes };
    const span = this.tracer.startSpan(`chat ${modelNameOf(request.target)}`, options, below(origin));
    this.addContent(span, () => messagesIn(request.messages));
    return this.within(span, call, ({ value, firstToken }) => {
      span.setAttributes({ ...aboutReply(value), "gen_ai.response.time_to_first_chunk": firstToken });
      this.addContent(span, () => messagesOut(value.message, value.finish));
    });
  }

  toolCall(
    { origin, step, attempt, input }: ToolRun,
    call: () => Promise<Measured<unknown>>,
  ): Promise<Measured<unknown>> {
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      ...aboutOrigin(origin),
      "gen_ai.tool.name": step.name,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.id": step.callId ?? undefined,
      "everloop.attempt": attempt,
    };
    const span = this.tracer.startSpan(`execute_tool ${step.name}`, { attributes }, below(origin));
    this.addContent(span, () => ({ "gen_ai.tool.call.arguments": asText(input) }));
    return this.within(span, call, ({ value }) =>
      this.addContent(span, () => ({ "gen_ai.tool.call.result": asText(value) })),
    );
  }

  /** Spans that the call makes, such as those of instrumented HTTP, become children of `span`. */
  private async within<Call extends Measured<unknown>>(
    span: Span,
    call: () => Promise<Call>,
    describe: (success: Exclude<Call, { error: unknown }>) => void,
  ): Promise<Call> {
    const measured = await context.with(trace.setSpan(context.active(), span), call);
    if ("error" in measured) this.fail(span, errorTypeOf(measured.error), messageOf(measured.error));
    else describe(measured as Exclude<Call, { error: unknown }>);
    span.end();
    return measured;
  }

  /** An error's text may quote anything, so it counts as content. */
  private fail(span: Span, type: string, message: string): void {
    span.setAttribute("error.type", type);
    span.setStatus({ code: SpanStatusCode.ERROR, message: this.withContent ? message : type });
  }

  private addContent(span: Span, content: () => Attributes): void {
    if (this.withContent && span.isRecording()) span.setAttributes(content());
  }
}
