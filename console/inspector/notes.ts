import type { SessionEvent } from "../../server/api-types.js";

const DECISIONS: Record<string, string> = {
  approved: "Approved",
  denied: "Denied",
  expired: "Expired",
  withdrawn: "Withdrawn",
};

/** The timeline's line for an event that no model or tool call stands for. */
export function noteOf(event: SessionEvent): string | undefined {
  switch (event.type) {
    case "message.joined":
      return "A message steered the turn";
    case "approval.requested":
      return `Asked for approval of ${event.approval.tool}`;
    case "approval.decided":
      return `${DECISIONS[event.status ?? (event.approved ? "approved" : "denied")]}${event.by ? ` by ${event.by}` : ""}${event.reason ? `: ${event.reason}` : ""}`;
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
      return `Failed. ${event.error.message}`;
    default:
      return undefined;
  }
}
