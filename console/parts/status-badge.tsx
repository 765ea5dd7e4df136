import type { VNode } from "preact";
import type { SessionSummary } from "../../server/api-types.js";

function labelOf({ status, paused, queued, lastTurn }: SessionSummary): string {
  if (paused) return "with a person";
  if (status !== "idle") return status;
  if (queued > 0) return "queued";
  return lastTurn?.outcome === "failed" ? "failed" : "idle";
}

export function StatusBadge({ session }: { session: SessionSummary }): VNode {
  const label = labelOf(session);
  return <span class={`badge ${session.paused ? "person" : label}`}>{label}</span>;
}
