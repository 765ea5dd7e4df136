export type { Content, ContentPart, FilePart, ImagePart, Message, ToolCall } from "../conversation/message.js";
export type { HistoryItem } from "../conversation/transcript.js";
export type { FileEdit } from "../conversation/workspace/changes.js";
export type { FileInfo, Files } from "../conversation/workspace/files.js";
export type {
  ConversationTurn,
  Embed,
  EmbeddingOptions,
  Memory,
  MemoryEntry,
  MemoryFilter,
  MemoryMatch,
  MemoryMetadata,
  MemorySearchOptions,
  MemoryVersion,
  Rerank,
  RerankOptions,
} from "../memory/index.js";
export type { UsageTotals } from "../prisma/ledger/report.js";
export type { WorkerInfo } from "../prisma/store/workers.js";
export type { EnvTypes, Secrets, SecretTypes } from "../protocol/app-types.js";
export { type ErrorCode, EverloopError, type Failure } from "../protocol/errors.js";
export type { SessionEvent } from "../protocol/events.js";
export type { Json } from "../protocol/json.js";
export { LIMITS } from "../protocol/limits.js";
export type { OutboxEvent, OutboxEventType } from "../protocol/outbox.js";
export type {
  ApprovalStatus,
  BackgroundCall,
  Feedback,
  FrontendTool,
  LastTurn,
  Mode,
  Outcome,
  PendingApproval,
  PendingCall,
  RetryNotice,
  SessionState,
  SessionStatus,
  Settler,
  SkipReason,
  Source,
  WaitStatus,
} from "../protocol/state.js";
export type { Purpose, Usage, UsageKey } from "../protocol/usage.js";
export type { ApprovalInfo, ApprovalListOptions } from "./approval-list.js";
export { type Client, connect } from "./client.js";
export type { FeedbackInput } from "./feedback.js";
export type { FileInput } from "./file-input.js";
export type { ActorOptions } from "./handover.js";
export type { HistoryEntry } from "./history.js";
export type { ClientOptions } from "./link.js";
export type { MessageInput, OutputOf, OutputSchema, SendOptions } from "./message-input.js";
export type { BacklogOptions, Delivery, DeliveryFilter, Outbox, SubscriberInfo } from "./outbox.js";
export type { SentRequest } from "./request.js";
export type { RegenerateOptions, RewindOptions, RewindPreview, RewindResult } from "./rewind.js";
export type { ScheduleChanges, ScheduleInfo, ScheduleListOptions, ScheduleOptions } from "./schedules.js";
export type { LoopState, ProcessOptions, Session } from "./session.js";
export type { SessionDetails } from "./session-details.js";
export type { ListOptions, SessionInfo, SessionSummary } from "./session-info.js";
export type { ConnectOptions, TemporalOptions } from "./settings.js";
export { sharedClient } from "./shared.js";
export type { StartOptions } from "./start-options.js";
export type { Turn, TurnResult } from "./turn.js";
export type { StepInfo, TurnInfo } from "./turn-info.js";
export type { UsageGroup, UsageOptions, UsageRow } from "./usage-report.js";
export type { User } from "./user.js";
export type { ApprovalReceipt, ApproveOptions, Completion, CompletionReceipt, SettleOptions } from "./waits.js";
export type { EventOptions, WaitOptions } from "./watch.js";
