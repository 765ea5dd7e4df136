// What the kit and its worker process tell each other.

/** One attempt of an activity, with the keys from its input. */
export interface Attempt {
  id: string;
  /** The same for all attempts that Temporal makes of one scheduled activity. */
  task: string;
  activity: string;
  sessionId: string;
  turnId?: string;
  step?: number;
  position?: number;
  /** For a custom loop: which `ctx` call of its step, and of what kind. */
  index?: number;
  operation?: string;
}

/** What an attempt does outside the database. */
export type Work =
  | { kind: "model"; purpose: string; digest: string }
  | { kind: "run" | "reconcile"; tool: string; idempotencyKey: string; atMostOnce: boolean; commits?: number };

export type Moment =
  { phase: "before" | "committing" | "after" | "failed" } | { phase: "during" | "effect"; work: Work };

/** The attempt waits until the kit has answered, so no note is lost in a kill. */
export type Note = Moment & { attempt: Attempt };

export interface WorkerSetup {
  app: string;
  provider: { baseURL: string; api: "chat" | "responses" };
  settings: { home: string; databaseUrl: string; temporal: { address: string; namespace: string; tls: false } };
}

export type FromWorker = { type: "loaded" | "started" } | { type: "note"; number: number; note: Note };
export type ToWorker = { type: "start" } | { type: "continue"; number: number };
