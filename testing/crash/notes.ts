// What the kit and its worker process tell each other.

/** One attempt of an activity, with the keys from its input. */
export interface Attempt {
  id: string;
  /** The same for all attempts that Temporal makes of one scheduled activity. */
  task: string;
  activity: string;
  workflowId: string;
  /** Empty for the activity that starts the run of `scheduleId`. */
  sessionId: string;
  scheduleId?: string;
  turnId?: string;
  step?: number;
  callIndex?: number;
  /** For a custom loop: which `ctx` call of its step, and of what kind. */
  index?: number;
  operation?: string;
  /** When the kit let it start, in epoch milliseconds. */
  beganAt?: number;
}

/** `nth` counts an attempt's model calls from 0, since one activity may take several steps. */
export interface ModelWork {
  kind: "model";
  nth: number;
  digest: string;
}

export interface ToolWork {
  kind: "run" | "reconcile" | "compensate";
  tool: string;
  idempotencyKey: string;
  atMostOnce: boolean;
  /** Once it has returned: how often it called `ctx.commit`. */
  commits?: number;
}

/** What an attempt does outside the database. */
export type Work = ModelWork | ToolWork;

export type Moment =
  { phase: "before" | "after" | "failed" } | { phase: "during" | "effect" | "committing" | "checkpointed"; work: Work };

/** The attempt waits until the kit has answered, so no note is lost in a kill. `at` is in epoch milliseconds. */
export type Note = Moment & { attempt: Attempt; at: number };

export interface WorkerSetup {
  app: string;
  provider: { baseURL: string; api: "chat" | "responses" };
  /** Where the app's webhooks go. */
  receiverUrl: string;
  settings: { home: string; databaseUrl: string; temporal: { address: string; namespace: string; tls: false } };
}

/** An event for which one of the app's handlers has returned, or that a webhook's receiver has got. */
export interface Heard {
  subscriber: string;
  sessionId: string;
  cursor: number;
}

export type FromWorker =
  { type: "loaded" | "started" } | { type: "heard"; event: Heard } | { type: "note"; number: number; note: Note };
export type ToWorker = { type: "start" } | { type: "continue"; number: number };
