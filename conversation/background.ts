// What the model reads of a background call: its receipt, and later its result.
import type { Content } from "./message.js";

export function backgroundReceipt(id: string): string {
  return `Started in the background as call ${id}. Its result will arrive later as a message. Go on without it, and do not make the call again.`;
}

export function backgroundResult(
  { id, tool }: { id: string; tool: string },
  result: Content,
  failure?: string,
): Content {
  const cause = failure === undefined ? "" : ` It failed: ${failure}`;
  const heading = `[The background call ${id} of ${tool} has ended.${cause} What follows is its result, not the user's words.]`;
  return typeof result === "string" ? `${heading}\n${result}` : [{ type: "text", text: heading }, ...result];
}
