import type { HistoryEntry, SessionEvent } from "../../server/api-types.js";

/** What one model call has streamed. */
export interface Streamed {
  turnId: string;
  step: number;
  text: string;
  reasoning: string;
}

type StreamEvent = Extract<SessionEvent, { type: "text.delta" | "reasoning.delta" | "text.reset" }>;

export function applyDelta(all: Streamed[], event: StreamEvent): Streamed[] {
  const { turnId, step } = event;
  const old = all.find((streamed) => streamed.turnId === turnId && streamed.step === step);
  const others = all.filter((streamed) => streamed !== old);
  if (event.type === "text.reset") return others;
  const streamed = { turnId, step, text: "", reasoning: "", ...old };
  streamed[event.type === "text.delta" ? "text" : "reasoning"] += event.text;
  return [...others, streamed];
}

/** The message may reach the page before the end of its stream does, so this can be just the start of it. */
export function isStored({ text }: Streamed, entries: HistoryEntry[]): boolean {
  return entries.some(({ message }) => message.role === "assistant" && (message.content ?? "").startsWith(text));
}
