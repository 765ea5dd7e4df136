/** What a contender is given. */
export interface Setting {
  /** Its own, as a task queue or an application's name. */
  name: string;
  /** For its files. One that uses SQLite keeps `data.db` here. */
  folder: string;
  modelUrl: string;
  temporalAddress?: string;
  postgresUrl?: string;
  contextTokens: number;
  variant: Variant;
}

export interface Variant {
  /** Leaves the worker's options, and the workflow, as the documentation's sample has them. */
  stock?: boolean;
  localTools?: boolean;
  localModel?: boolean;
  memory?: boolean;
  stepsPerActivity?: number;
  deltaChannel?: boolean;
}

export interface Contender {
  /** Resolves to the reply. On Temporal, a session is the workflow `session/<id>`. */
  send(session: string, text: string): Promise<string>;
  /** Needed only for a restart. The process's end cleans up. */
  close?(): Promise<void>;
}

export interface Probes {
  /** The tool. */
  lookup(key: string): string;
  /** The floor calls no model, so it reports each of its activities. */
  activityRan(session: string): void;
}

export type Start = (setting: Setting, probes: Probes) => Promise<Contender>;

/** The options of Everloop's own worker that bear on speed, for the other workers. Keep them in step. */
export const WORKER_TUNING = {
  maxConcurrentActivityTaskExecutions: 500,
  maxCachedWorkflows: 500,
  maxConcurrentWorkflowTaskExecutions: 16,
  stickyQueueScheduleToStartTimeout: 1000,
};
