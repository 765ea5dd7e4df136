import { Bot, Brain, Dot, Sparkles, Wrench } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import type { SessionEvent, StepInfo, TurnInfo } from "../../server/api-types.js";
import { OUTCOMES } from "../chat/turn-footer.js";
import { between, formatCount, formatDuration, formatTime } from "../format.js";
import { Attachments, Value } from "../parts/content.js";
import { type Page, path } from "../state/api.js";
import { linkTo } from "../state/location.js";
import { useLoaded } from "../state/use-loaded.js";
import { noteOf } from "./notes.js";

export interface TurnTimeline {
  steps: StepInfo[];
  events: SessionEvent[];
}

/** When the first call began, and how long all of them took. */
interface Span {
  start: number;
  length: number;
}

export function TurnSummary({ turn }: { turn: TurnInfo }): VNode {
  const { message, status, outcome, usage, dueAt, createdAt, finishedAt } = turn;
  const figures = {
    Took: finishedAt ? formatDuration(between(dueAt ?? createdAt, finishedAt)) : "…",
    "Tokens in": formatCount(usage.promptTokens),
    "Tokens out": formatCount(usage.completionTokens),
    ...(usage.cost !== undefined && { Cost: usage.cost.toPrecision(2) }),
  };
  return (
    <section class="turn-summary">
      <h3 dir="auto">{preview(textOf(message), 140) || "An image or a file"}</h3>
      <p>
        {outcome ? OUTCOMES[outcome] : status === "failed" ? "Failed" : "In progress"} · {formatTime(createdAt)}
      </p>
      <dl>
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

function DelegateTurn({ target, revision, span }: { target: string; revision: unknown; span: Span }): VNode | null {
  const { value } = useLoaded<TurnTimeline>(target, revision);
  return value ? <Timeline {...value} within={span} /> : null;
}

function Delegate({ id, revision, span }: { id: string; revision: unknown; span: Span }): VNode {
  const task = useLoaded<Page<TurnInfo, number>>(path`/sessions/${id}/turns?after=0&limit=1`).value?.items[0];
  return (
    <div class="delegate">
      {task && (
        <DelegateTurn target={path`/sessions/${id}/turns/${task.id}/timeline`} revision={revision} span={span} />
      )}
      <a href={linkTo(id)}>Open the delegate's session</a>
    </div>
  );
}

function StepDetails({ step, events }: { step: StepInfo; events: SessionEvent[] }): VNode {
  const own = events.filter(
    (event) =>
      "step" in event && event.step === step.step && ("callId" in event ? event.callId : undefined) === step.callId,
  );
  const reasoning = own.map((event) => (event.type === "reasoning.delta" ? event.text : "")).join("");
  const retries = own.flatMap((event) => {
    if (event.type === "model.retried") return `Attempt ${event.attempt}: ${event.error.message}`;
    return event.type === "tool.retried" ? `Attempt ${event.attempt}: ${event.reason}` : [];
  });
  const text = textOf(step.content ?? null);
  return (
    <div class="step-details">
      {retries.length > 0 && <Value label="Retries" value={retries.join("\n")} />}
      {step.input !== undefined && <Value label="Input" value={step.input} />}
      {reasoning && <Value label="Reasoning" value={reasoning} />}
      {text && <Value label={step.kind === "model" ? "Text" : "Result"} value={text} />}
      <Attachments content={step.content ?? null} alt={`An image from ${step.name}`} />
      {step.usage && <Value label="Usage" value={{ ...step.usage }} />}
    </div>
  );
}

function Step({ step, events, span }: { step: StepInfo; events: SessionEvent[]; span: Span }): VNode {
  const [isOpen, setOpen] = useState(false);
  const { kind, name, status, attempts, usage, delegateId, startedAt, finishedAt } = step;
  const Icon = delegateId ? Bot : kind === "model" ? Sparkles : Wrench;
  const [from, to] = [Date.parse(startedAt ?? ""), finishedAt ? Date.parse(finishedAt) : Date.now()];
  const percent = (ms: number): string => `${(100 * ms) / span.length}%`;
  const unfinished = status === "waiting" && !delegateId ? "waiting" : "running";
  return (
    <li class={`step ${kind} ${status}`}>
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <Icon />
          <code>{name}</code>
          {status === "failed" && <span class="badge failed">failed</span>}
          {attempts > 1 && <span class="badge waiting">{attempts} attempts</span>}
          <small>
            {usage && `${formatCount(usage.totalTokens)} tokens · `}
            {finishedAt ? (startedAt ? formatDuration(to - from) : "did not run") : unfinished}
          </small>
          <span class="track">
            {startedAt && <i style={{ left: percent(from - span.start), width: percent(to - from) }} />}
          </span>
        </summary>
        {isOpen && <StepDetails step={step} events={events} />}
      </details>
      {delegateId && <Delegate id={delegateId} revision={events} span={span} />}
    </li>
  );
}

function Note({ event }: { event: SessionEvent }): VNode | null {
  if (event.type === "memory.recalled") {
    const { memories } = event;
    return (
      <li class="event">
        <Brain />
        <details>
          <summary>
            Recalled {memories.length} {memories.length === 1 ? "memory" : "memories"}
          </summary>
          <ul>
            {memories.map(({ id, content }) => (
              <li key={id} dir="auto">
                {content}
              </li>
            ))}
          </ul>
        </details>
      </li>
    );
  }
  const note = noteOf(event);
  return note ? (
    <li class="event">
      {event.type.startsWith("memory") ? <Brain /> : <Dot />} {note}
    </li>
  ) : null;
}

/** A delegate is drawn `within` the span of the turn that it works for. */
export function Timeline({ steps, events, within }: TurnTimeline & { within?: Span }): VNode {
  const begun = steps.filter((step) => step.startedAt);
  const start = Math.min(...begun.map(({ startedAt }) => Date.parse(startedAt ?? "")));
  const end = Math.max(...begun.map(({ finishedAt }) => (finishedAt ? Date.parse(finishedAt) : Date.now())));
  const span = within ?? { start, length: Math.max(1, end - start) };
  const rows = [
    // Recall is part of the first model call, but its place for a reader is before it.
    ...events.map((event) => ({
      time: event.type === "memory.recalled" ? 0 : Date.parse(event.at),
      row: <Note key={event.cursor} event={event} />,
    })),
    ...steps.map((step) => ({
      time: Date.parse(step.startedAt ?? step.finishedAt ?? "") || Number.MAX_VALUE,
      row: <Step key={`${step.step} ${step.callId}`} step={step} events={events} span={span} />,
    })),
  ];
  return <ol class="timeline">{rows.sort((a, b) => a.time - b.time).map(({ row }) => row)}</ol>;
}
