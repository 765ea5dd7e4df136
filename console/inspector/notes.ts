import type { SessionEvent } from "../../server/api-types.js";
import { nameCall } from "../format.js";
import { isStaff } from "../state/account.js";
import { explainTurnFailure } from "../state/notices.js";

export const DECISIONS: Record<string, string> = {
  approved: "Approved",
  denied: "Denied",
  expired: "Expired",
  withdrawn: "Withdrawn",
};

type Decided = Extract<SessionEvent, { type: "approval.decided" }>;

export function statusOf({ status, approved }: Decided): string {
  return status ?? (approved ? "approved" : "denied");
}

function decisionOf(decided: Decided, events: SessionEvent[]): string {
  const { approvalId, by, reason, input } = decided;
  const asked = events.find((event) => event.type === "approval.requested" && event.approval.id === approvalId);
  const call = asked?.type === "approval.requested" ? nameCall(asked.approval.tool, asked.approval.input) : "A call";
  const how = `${by ? ` by ${by}` : ""}${input === undefined ? "" : ", with another input"}${reason ? `. ${reason}` : ""}`;
  return `${call}: ${DECISIONS[statusOf(decided)]?.toLowerCase()}${how}`;
}

/** The timeline's line for an event that no model or tool call stands for. `events` are all of its turn. */
export function noteOf(event: SessionEvent, events: SessionEvent[]): string | undefined {
  switch (event.type) {
    case "message.joined":
      return "A message steered the turn";
    case "approval.requested":
      return `Asked for approval of ${nameCall(event.approval.tool, event.approval.input)}`;
    case "approval.decided":
      return decisionOf(event, events);
    case "tool.finished":
      return event.hosted && `The provider ran ${event.tool}`;
    case "background.started":
      return `${event.tool} went on in the background`;
    case "background.finished":
      return `A background call ended: ${event.outcome.replaceAll("_", " ")}`;
    case "file.written":
      return `Wrote ${event.path}`;
    case "file.deleted":
      return `Deleted ${event.path}`;
    case "reply.sent":
      return `${event.by ?? "A person"} replied`;
    case "feedback.given":
      return `Feedback${event.by ? ` from ${event.by}` : ""}: ${[event.score, event.comment].filter((part) => part !== undefined).join(", ")}`;
    case "call.requested":
      return `Waits for the result of ${event.call.tool}`;
    case "assistant.changed":
      return `Handed over from ${event.from} to ${event.to}`;
    case "context.compacted":
      return `Summarised ${event.messages} earlier messages`;
    case "loop.advanced":
      return `The loop ${event.loop} saved state ${event.step}`;
    case "memory.updated":
      if (event.added + event.updated + event.retired === 0) return undefined;
      return `Memory: ${event.added} added, ${event.updated} updated, ${event.retired} retired`;
    case "memory.failed":
      return `The memory update failed. ${event.error.message}`;
    case "warning.raised":
      return event.message;
    case "turn.failed":
      return `Failed. ${isStaff.value ? event.error.message : explainTurnFailure(event.error)}`;
    default:
      return undefined;
  }
}
