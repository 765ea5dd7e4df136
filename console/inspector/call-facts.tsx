// What a turn's timeline says of one call. The chat and the inspector both show it.
import type { VNode } from "preact";
import type { Json, SessionEvent, StepInfo } from "../../server/api-types.js";
import { Value } from "../parts/content.js";
import { statusOf } from "./notes.js";

export interface TurnTimeline {
  steps: StepInfo[];
  events: SessionEvent[];
}

export interface CallFacts {
  /** The events of its attempts. */
  own: SessionEvent[];
  /** After defaults, hooks and an approver. Of a long input only the start is known, as a string. */
  ran: Json | undefined;
  /** Why it gave no result. */
  fault: string | undefined;
}

function faultOf(
  { status, kind, startedAt }: StepInfo,
  decision: string | undefined,
  wasStopped: boolean,
): string | undefined {
  if (status !== "failed") return undefined;
  if (decision === "denied" || decision === "expired") return decision;
  if (wasStopped) return "stopped";
  return startedAt || kind === "model" ? "failed" : "not run";
}

export function factsOf(step: StepInfo, events: SessionEvent[]): CallFacts {
  const { callId } = step;
  const own = events.filter(
    (event) => "step" in event && event.step === step.step && ("callId" in event ? event.callId : undefined) === callId,
  );
  const asked = events.findLast(
    (event) => event.type === "approval.requested" && callId !== undefined && event.callId === callId,
  );
  const approval = asked?.type === "approval.requested" ? asked.approval : undefined;
  const decided = events.find((event) => event.type === "approval.decided" && event.approvalId === approval?.id);
  const decision = decided?.type === "approval.decided" ? decided : undefined;
  const started = own.findLast((event) => event.type === "tool.started")?.input;
  const ran = typeof started === "object" ? started : (decision?.input ?? approval?.input ?? started);

  // A stop settles the open calls in the commit that ends the turn, and a commit's events have one time.
  const stop = events.findLast((event) => event.type === "turn.finished" && event.outcome === "cancelled");
  const end = own.findLast(({ type }) => type === "tool.finished");
  const wasStopped = stop !== undefined && (step.kind === "model" || end?.at === stop.at);
  return { own, ran, fault: faultOf(step, decision && statusOf(decision), wasStopped) };
}

export function FaultBadge({ fault }: { fault: string }): VNode {
  return <span class={`badge ${fault === "failed" ? "failed" : ""}`}>{fault}</span>;
}

/** What ran, and beside it what the model wrote, where that is something else. */
export function CallInput({ written, ran }: { written: Json; ran: Json | undefined }): VNode {
  const isCut = typeof ran === "string";
  const text = JSON.stringify(written);
  if (ran === undefined || JSON.stringify(ran) === text) return <Value label="Input" value={written} />;
  return (
    <>
      <Value label={isCut ? "The start of the input" : "Input"} value={ran} />
      <Value label="As the model wrote it" value={written} />
    </>
  );
}
