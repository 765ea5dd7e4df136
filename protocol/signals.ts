// How a session's workflow is addressed, started and signalled.
import type { QueryDefinition } from "@temporalio/common";
import type { Mode, SessionState } from "./state.js";

export const DEFAULT_TASK_QUEUE = "everloop";
export const WORKFLOW_TYPE = "session";
export const WORKFLOW_ID_PREFIX = "session/";
/** Starts the id of a background call's session. The call's id follows. */
export const BACKGROUND_ID_PREFIX = "background-";

export function workflowIdOf(sessionId: string): string {
  return WORKFLOW_ID_PREFIX + sessionId;
}

export const SCHEDULE_WORKFLOW_TYPE = "everloopSchedule";

/** With the task queue, so that deployments in one namespace can use the same ids. */
export function temporalScheduleIdOf(taskQueue: string, scheduleId: string): string {
  return `everloop/${taskQueue}/${scheduleId}`;
}

// Short, because a turn's history has it some thirty times.
const MARK_PREFIX = "everloop@";

/** Never encrypted, since a Temporal client without the keys could then neither describe nor list the workflows. */
export const MARK_VALUE = "everloop-deployment";

/** The key in a workflow's memo, and the end of a worker's identity. */
export function markOf(deploymentId: string): string {
  return MARK_PREFIX + deploymentId;
}

/** The id of the deployment whose mark a memo has. */
export function deploymentAmong(memo: object | null | undefined): string | undefined {
  return Object.keys(memo ?? {})
    .find((key) => key.startsWith(MARK_PREFIX))
    ?.slice(MARK_PREFIX.length);
}

/** The workflow's input. A plain Temporal client needs only `assistant`. */
export interface SessionInput {
  assistant: string;
  userId?: string;
  /** Set by Everloop's client, which has stored the session: a workflow that finds it erased must not create it. */
  stored?: true;
}

/** The `message` signal from a plain Temporal client. */
export interface InlineMessage {
  text: string;
  id?: string;
  mode?: Mode;
}

/** What the workflow knows of a queued message or history edit: its content is in the database. */
export interface TurnRef {
  id: string;
  mode: Mode;
  edit?: true;
  /** It was cancelled or interrupted, and only needs closing. */
  stopped?: true;
}

/** The `message` signal from Everloop's client. */
export interface StoredMessageSignal {
  stored: TurnRef;
  /** Set for a failed turn that is tried again, which the workflow may still take for the running one. */
  again?: true;
  /** The open turn that is ahead of it in the database, or null for none. A workflow that disagrees catches up first. */
  after?: string | null;
}

/** The `cancel` signal. Without `turnId` it stops the running turn. */
export interface CancelSignal {
  turnId?: string;
}

/** The `approval` signal. */
export interface ApprovalSignal {
  id: string;
  approved: boolean;
  reason?: string;
}

/** Each signal's payload, as Everloop sends it. The workflow still checks it, since any Temporal client can signal. */
export interface Signals {
  message: StoredMessageSignal | InlineMessage;
  cancel: CancelSignal;
  approval: ApprovalSignal;
  /** Ends the wait that has this id. */
  nudge: string;
  close: undefined;
  /** Ends the workflow if it has nothing to do. Unlike `close`, it stops nothing. */
  rest: undefined;
  rollOver: undefined;
  /** Has the workflow check what it holds against the database. */
  wake: undefined;
}

export type SignalName = keyof Signals;

/** The name and the payload, in the order in which Temporal's `signal` methods take them. */
export type Signal = {
  [Name in SignalName]: Signals[Name] extends undefined ? [name: Name] : [name: Name, payload: Signals[Name]];
}[SignalName];

export const STATE_QUERY = { type: "query", name: "state" } as QueryDefinition<SessionState>;
