import type { HistoryEntry, SessionEvent } from "../../server/api-types.js";

/** What one model call has streamed. */
export interface Draft {
  turnId: string;
  step: number;
  text: string;
  reasoning: string;
}

type StreamEvent = Extract<SessionEvent, { type: "text.delta" | "reasoning.delta" | "text.reset" }>;

export function redraft(drafts: Draft[], event: StreamEvent): Draft[] {
  const { turnId, step } = event;
  const old = drafts.find((draft) => draft.turnId === turnId && draft.step === step);
  const others = drafts.filter((draft) => draft !== old);
  if (event.type === "text.reset") return others;
  const draft = { turnId, step, text: "", reasoning: "", ...old };
  draft[event.type === "text.delta" ? "text" : "reasoning"] += event.text;
  return [...others, draft];
}

/** The message may reach the page before the end of its stream does, so a draft can be just the start of it. */
export function isStored({ text }: Draft, entries: HistoryEntry[]): boolean {
  return entries.some(({ message }) => message.role === "assistant" && (message.content ?? "").startsWith(text));
}
