// What the HTTP API answers with, for the console.
export type {
  Content,
  HistoryEntry,
  Json,
  MemoryEntry,
  Mode,
  Outcome,
  PendingApproval,
  SessionEvent,
  SessionInfo,
  SessionSummary,
  StepInfo,
  ToolCall,
  TurnInfo,
  Usage,
  UsageKey,
  UsageRow,
} from "../client/index.js";
export type { Page } from "./paging.js";
export type { Status } from "./schemas.js";
