import type { EventBody } from "../../protocol/events.js";
import type { LogEntry } from "./log.js";

type Line = [level: LogEntry["level"], fields?: Record<string, unknown>];

/** What the log says of an event. Fields are picked one by one, so that no message, input or result gets in. */
export function lineFor(event: EventBody): Line | undefined {
  switch (event.type) {
    case "turn.failed":
    case "memory.failed": {
      const { code, message } = event.error;
      const wasAskedFor = code === "SESSION_CLOSED" || code === "SESSION_ERASED";
      return [wasAskedFor ? "info" : "warn", { code, error: message }];
    }
    case "turn.finished":
      return ["info", { outcome: event.outcome, tokens: event.usage.totalTokens }];
    case "model.retried": {
      const { step, model, attempt, error, retryAt } = event;
      return ["info", { step, model, attempt, code: error.code, error: error.message, retryAt }];
    }
    case "tool.retried":
      return ["info", { step: event.step, tool: event.tool, attempt: event.attempt }];
    case "approval.requested":
      return ["info", { approvalId: event.approval.id, tool: event.approval.tool }];
    case "approval.decided":
      return ["info", { approvalId: event.approvalId, approved: event.approved, status: event.status }];
    case "call.requested":
      return ["info", { callId: event.call.id, tool: event.call.tool }];
    case "background.started":
      return ["info", { callId: event.call.id, tool: event.tool }];
    case "background.finished":
      return ["info", { callId: event.call.id, outcome: event.outcome }];
    case "assistant.changed":
      return ["info", { from: event.from, to: event.to }];
    case "session.paused":
    case "session.resumed":
    case "session.updated":
    case "reply.sent":
      return ["info", {}];
    case "call.settled":
      return ["info", { callId: event.call.id, status: event.status }];
    case "warning.raised":
      return ["info", { warning: event.message }];
    case "context.compacted":
      return ["info", { messages: event.messages, fallback: event.fallback }];
    case "model.finished": {
      const { step, model, usage, durationMs } = event;
      return ["debug", { step, model, tokens: usage.totalTokens, durationMs }];
    }
    case "tool.started":
      return ["debug", { step: event.step, tool: event.tool, attempt: event.attempt }];
    case "tool.finished":
      return ["debug", { step: event.step, tool: event.tool, isError: event.isError, durationMs: event.durationMs }];
    case "delegate.started":
      return ["debug", { delegateId: event.sessionId }];
    case "tool.rewound":
      return [event.error ? "warn" : "info", { tool: event.tool, compensated: event.compensated }];
    case "feedback.given":
    case "message.received":
    case "message.joined":
    case "turn.started":
    case "file.written":
    case "file.deleted":
    case "history.edited":
    case "loop.advanced":
    case "reminder.scheduled":
    case "memory.recalled":
    case "memory.updated":
      return ["debug"];
    case "text.delta":
    case "text.reset":
    case "reasoning.delta":
    case "tool.progressed":
    case "delegate.progressed":
      return undefined;
  }
}
