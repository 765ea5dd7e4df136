import type { Failure } from "./errors.js";
import type { Json } from "./json.js";
import type { Mode, Outcome, PendingApproval, PendingCall, RetryNotice, WaitStatus } from "./state.js";
import type { Usage } from "./usage.js";

/** Names a tool call within its turn. `callId` is the id that the transcript uses. */
interface ToolCallRef {
  step: number;
  callId: string;
  tool: string;
  /** The provider ran it, within the model call. It has no step of its own, and is not in the transcript. */
  hosted?: true;
}

/**
 * What happened. Long values (`text` of a message, a tool's `input` and `result`) are previews;
 * `turn.steps()` has them whole.
 */
export type EventBody =
  | { type: "message.received"; text: string; mode: Mode }
  | { type: "message.joined"; messageId: string }
  | { type: "turn.started" }
  | { type: "turn.finished"; outcome: Outcome; response: string; usage: Usage }
  | { type: "turn.failed"; error: Failure }
  | { type: "text.delta"; step: number; text: string }
  /** The step's call starts again: drop the text and reasoning that this step has streamed. */
  | { type: "text.reset"; step: number }
  | { type: "reasoning.delta"; step: number; text: string }
  | { type: "model.finished"; step: number; model: string; usage: Usage; durationMs: number }
  | ({ type: "model.retried"; step: number } & RetryNotice)
  | ({ type: "tool.started"; input: Json; attempt: number } & ToolCallRef)
  | ({ type: "tool.progressed"; text: string } & ToolCallRef)
  | ({ type: "tool.retried"; attempt: number; reason: string } & ToolCallRef)
  | ({ type: "tool.finished"; result: string; isError: boolean; durationMs: number } & ToolCallRef)
  /** `callId` is the id that the transcript uses. Absent in events of 0.1.0. */
  | { type: "approval.requested"; approval: PendingApproval; callId?: string }
  | {
      type: "approval.decided";
      approvalId: string;
      approved: boolean;
      /** Tells a denial from an approval that expired or was withdrawn. Absent in events of 0.1.0. */
      status?: WaitStatus;
      reason?: string;
      by?: string;
      /** What runs in place of the call's input. */
      input?: Json;
    }
  | ({ type: "call.requested"; call: PendingCall } & ToolCallRef)
  | { type: "call.settled"; call: { id: string }; status: WaitStatus; by?: string }
  | ({ type: "background.started"; call: { id: string }; sessionId: string } & ToolCallRef)
  /** It has the id of the turn that made the call, which may have ended long ago. */
  | { type: "background.finished"; call: { id: string }; outcome: Outcome | "failed" }
  | ({ type: "delegate.started"; sessionId: string; assistant: string } & ToolCallRef)
  /** An event of a delegate, at any depth. Its text is read from its own session. */
  | { type: "delegate.progressed"; sessionId: string; event: EventBody }
  | { type: "context.compacted"; messages: number; fallback: boolean }
  /** After a rewind, `takenBack` has the ids of the turns that are no longer in the conversation. */
  | { type: "history.edited"; takenBack?: string[] }
  /** A call of a turn that was taken back has been undone, or it stands. `error` is what its `compensate` threw. */
  | { type: "tool.rewound"; tool: string; input: Json; compensated: boolean; error?: string }
  | { type: "feedback.given"; score?: number; comment?: string; by?: string }
  | { type: "file.written"; path: string; size: number }
  | { type: "file.deleted"; path: string }
  | { type: "assistant.changed"; from: string; to: string }
  /** Its title or its metadata has changed. `info()` has both. */
  | { type: "session.updated"; title?: string }
  | { type: "session.paused"; by?: string }
  | { type: "session.resumed"; by?: string }
  /** What a person said in the assistant's place, whole. */
  | { type: "reply.sent"; text: string; by?: string }
  | { type: "loop.advanced"; loop: string; step: number; state: Json }
  | { type: "reminder.scheduled"; messageId: string; dueAt: string }
  | { type: "memory.recalled"; memories: { id: string; content: string }[] }
  /** `dropped` counts what the model proposed and the user's words did not support. Events of 0.1.0 lack it. */
  | { type: "memory.updated"; added: number; updated: number; retired: number; dropped?: number; usage: Usage }
  | { type: "memory.failed"; error: Failure; usage: Usage }
  | { type: "warning.raised"; message: string };

export type SessionEvent = EventBody & {
  /** Grows with every event of the session. Pass it as `after` to resume. */
  cursor: number;
  turnId: string;
  /** ISO 8601. */
  at: string;
};
