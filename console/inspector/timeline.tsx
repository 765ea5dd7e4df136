import { Bot, Brain, Dot, ScanText, Sparkles, Wrench } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import type { SessionEvent, StepInfo, TurnInfo } from "../../server/api-types.js";
import { OUTCOMES } from "../chat/turn-footer.js";
import { between, formatCost, formatCount, formatDuration, formatTime, formatTokens } from "../format.js";
import { Attachments, Value } from "../parts/content.js";
import type { Ask } from "../parts/dialog.js";
import { Figures } from "../parts/figures.js";
import { Problem } from "../parts/problem.js";
import { isStaff } from "../state/account.js";
import { type Page, path } from "../state/api.js";
import { linkTo } from "../state/location.js";
import { useLoaded } from "../state/use-loaded.js";
import { CallInput, FaultBadge, factsOf, type TurnTimeline } from "./call-facts.js";
import { noteOf } from "./notes.js";
import { RequestDialog } from "./request-dialog.js";

/** When the first call began, and how long all of them took. */
interface Span {
  start: number;
  length: number;
}

interface Props extends TurnTimeline {
  /** The turn's address in the API. */
  target: string;
  ask: Ask;
  /** A delegate is drawn within the span of the turn that it works for. */
  within?: Span;
}

type StepProps = Props & { step: StepInfo; within: Span };

export function TurnSummary({ turn }: { turn: TurnInfo }): VNode {
  const { message, status, outcome, usage, dueAt, createdAt, finishedAt } = turn;
  const isCounted = usage.totalTokens > 0;
  return (
    <section class="turn-summary">
      <h2 dir="auto">{preview(textOf(message), 140) || "An image or a file"}</h2>
      <p>
        {outcome ? OUTCOMES[outcome] : status === "failed" ? "Failed" : "In progress"} · {formatTime(createdAt)}
      </p>
      <Figures
        values={{
          Took: finishedAt ? formatDuration(between(dueAt ?? createdAt, finishedAt)) : "…",
          "Tokens in": isCounted && formatCount(usage.promptTokens),
          "Tokens out": isCounted && formatCount(usage.completionTokens),
          Cost: usage.cost !== undefined && formatCost(usage.cost),
        }}
      />
    </section>
  );
}

function Delegate({ id, events, ask, within }: StepProps & { id: string }): VNode {
  const task = useLoaded<Page<TurnInfo, number>>(path`/sessions/${id}/turns?after=0&limit=1`).value?.items[0];
  const target = task && path`/sessions/${id}/turns/${task.id}`;
  const { value, failure } = useLoaded<TurnTimeline>(target && `${target}/timeline`, events);
  return (
    <div class="delegate">
      <Problem text={failure} />
      {target && value && <Timeline {...value} target={target} ask={ask} within={within} />}
      <a href={linkTo(id)}>Open the delegate's session</a>
    </div>
  );
}

function StepDetails({ step, steps, events, target, ask }: StepProps): VNode {
  const { own, ran } = factsOf(step, events);
  const reasoning = own.map((event) => (event.type === "reasoning.delta" ? event.text : "")).join("");
  // Each of these events names the attempt that comes next.
  const failures = own.flatMap((event) => {
    if (event.type === "model.retried") return `Attempt ${event.attempt - 1}: ${event.error.message}`;
    return event.type === "tool.retried" ? `Attempt ${event.attempt - 1}: ${event.reason}` : [];
  });
  const isModel = step.kind === "model";
  const calls = steps.filter((other) => isModel && other.kind === "tool" && other.step === step.step);
  const text = textOf(step.content ?? null);
  const request = target + path`/request?step=${step.step}`;
  return (
    <div class="step-details">
      {isModel && isStaff.value && (
        <button type="button" onClick={() => ask((onClose) => <RequestDialog target={request} onClose={onClose} />)}>
          <ScanText /> Show the request
        </button>
      )}
      {failures.length > 0 && <Value label="Failed attempts" value={failures.join("\n")} />}
      {step.input !== undefined && <CallInput written={step.input} ran={ran} />}
      {reasoning && <Value label="Reasoning" value={reasoning} />}
      {text && <Value label={isModel ? "Text" : "Result"} value={text} />}
      {calls.length > 0 && (
        <Value label="Calls" value={calls.map(({ name, input = null }) => ({ tool: name, input }))} />
      )}
      <Attachments content={step.content ?? null} alt={`An image from ${step.name}`} />
      {step.usage && <Value label="Usage" value={{ ...step.usage }} />}
    </div>
  );
}

function Step(props: StepProps): VNode {
  const { step, events, within: span } = props;
  const [isOpen, setOpen] = useState(false);
  const { kind, name, status, attempts, usage, delegateId, startedAt, finishedAt } = step;
  const { fault } = factsOf(step, events);
  const Icon = delegateId ? Bot : kind === "model" ? Sparkles : Wrench;
  const [from, to] = [Date.parse(startedAt ?? ""), finishedAt ? Date.parse(finishedAt) : Date.now()];
  const percent = (ms: number): string => `${(100 * ms) / span.length}%`;
  const unfinished = status === "waiting" && !delegateId ? "waiting" : "running";
  return (
    <li class={`step ${kind} ${fault === "failed" ? fault : ""}`}>
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <Icon />
          <code>{name}</code>
          {fault && <FaultBadge fault={fault} />}
          {attempts > 1 && <span class="badge waiting">{attempts} attempts</span>}
          <small>
            {usage && `${formatTokens(usage)} · `}
            {finishedAt ? startedAt && formatDuration(to - from) : unfinished}
          </small>
          <span class="track">
            {startedAt && <i style={{ left: percent(from - span.start), width: percent(to - from) }} />}
          </span>
        </summary>
        {isOpen && <StepDetails {...props} />}
      </details>
      {delegateId && <Delegate {...props} id={delegateId} />}
    </li>
  );
}

function Note({ event, events }: { event: SessionEvent; events: SessionEvent[] }): VNode | null {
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
  const note = noteOf(event, events);
  return note ? (
    <li class="event">
      {event.type.startsWith("memory") ? <Brain /> : <Dot />} {note}
    </li>
  ) : null;
}

export function Timeline(props: Props): VNode {
  const { steps, events, within } = props;
  const begun = steps.filter((step) => step.startedAt);
  const start = Math.min(...begun.map(({ startedAt }) => Date.parse(startedAt ?? "")));
  const end = Math.max(...begun.map(({ finishedAt }) => (finishedAt ? Date.parse(finishedAt) : Date.now())));
  const span = within ?? { start, length: Math.max(1, end - start) };
  const rows = [
    // Recall is part of the first model call, but its place for a reader is before it.
    ...events.map((event) => ({
      time: event.type === "memory.recalled" ? 0 : Date.parse(event.at),
      row: <Note key={event.cursor} event={event} events={events} />,
    })),
    ...steps.map((step) => ({
      time: Date.parse(step.startedAt ?? step.finishedAt ?? "") || Number.MAX_VALUE,
      row: <Step key={`${step.step} ${step.callId}`} {...props} step={step} within={span} />,
    })),
  ];
  return <ol class="timeline">{rows.sort((a, b) => a.time - b.time).map(({ row }) => row)}</ol>;
}
