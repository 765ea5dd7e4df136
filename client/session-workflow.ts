import type { Client, Workflow, WorkflowOptions } from "@temporalio/client";
import { digestOf } from "../conversation/ids.js";
import { EverloopError, hasCode, messageOf } from "../protocol/errors.js";
import {
  MARK_VALUE,
  markOf,
  type SessionInput,
  type Signal,
  type SignalName,
  STATE_QUERY,
  WORKFLOW_TYPE,
  workflowIdOf,
} from "../protocol/signals.js";
import type { SessionState } from "../protocol/state.js";
import { type Description, ownerOf, type RunInfo, takenByOther, type WorkflowAccess } from "./ownership.js";

const QUERY_PATIENCE_MS = 2000;
const CLOSE_PATIENCE_MS = 3000;
/** How long a handle relies on having seen that no other deployment runs its workflow. */
const CLAIM_MS = 10_000;
const STATUS = { running: 1, completed: 2 };

export interface WorkflowStatus {
  /** A running one is `deciding` with a workflow task, `working` with an activity, and otherwise `waiting`. */
  state: "deciding" | "working" | "waiting" | "completed" | "stopped";
  run: RunInfo;
  activities: Description["pendingActivities"];
}

/** Temporal finds no id that holds a backslash or a double quote, however it is escaped. This may match others too. */
function queryForWorkflowId(workflowId: string): string {
  const [start] = workflowId.split(/["\\]/);
  return `WorkflowId ${start === workflowId ? "=" : "STARTS_WITH"} "${start}"`;
}

function isRunning(status: WorkflowStatus | undefined): status is WorkflowStatus {
  return status?.run.status === STATUS.running;
}

function isNotFound(error: unknown): boolean {
  const code = (error as { code?: unknown } | undefined)?.code;
  return (error instanceof Error && error.name === "WorkflowNotFoundError") || code === 5;
}

/** A session's workflow, as a client reaches it. Whatever is sent starts it if it has gone. Another deployment's is never touched. */
export class SessionWorkflow {
  private readonly workflowId: string;
  private claimedUntil = 0;

  constructor(
    private readonly link: WorkflowAccess,
    private readonly session: { id: string; assistant: string; userId?: string },
  ) {
    this.workflowId = workflowIdOf(session.id);
  }

  /** Its latest run, whoever owns it. */
  async describe(): Promise<WorkflowStatus | undefined> {
    const { namespace } = await this.link.temporal();
    const request = { namespace, execution: { workflowId: this.workflowId } };
    const found = await this.ifThere((client) => client.workflowService.describeWorkflowExecution(request));
    const run = found?.workflowExecutionInfo;
    if (!run) return undefined;
    const running = found.pendingWorkflowTask ? "deciding" : found.pendingActivities.length > 0 ? "working" : "waiting";
    const ended = run.status === STATUS.completed ? "completed" : "stopped";
    return { state: run.status === STATUS.running ? running : ended, run, activities: found.pendingActivities };
  }

  /** Makes sure that the workflow's id is this deployment's to use. @throws EverloopError `SESSION_CONFLICT` */
  async claim(): Promise<void> {
    if (performance.now() < this.claimedUntil) return;
    const status = await this.describe();
    if (isRunning(status)) {
      const owner = await ownerOf(this.link, status.run);
      if (owner === "other") throw takenByOther(this.session.id, status.run);
      if (owner === "abandoned") await this.terminate("Its database was replaced.");
    }
    this.claimedUntil = performance.now() + CLAIM_MS;
  }

  async start(): Promise<void> {
    await this.claim();
    await this.call((client) => client.workflow.start(WORKFLOW_TYPE, this.startOptions()));
  }

  async signal(...[signal, ...signalArgs]: Signal): Promise<void> {
    await this.claim();
    await this.call((client) =>
      client.workflow.signalWithStart<Workflow, [unknown?]>(WORKFLOW_TYPE, {
        ...this.startOptions(),
        signal,
        signalArgs,
      }),
    );
  }

  /** The `state` query. Resolves to "gone" when there is no workflow, and "silent" when nothing answers in 2 s. */
  async query(): Promise<SessionState | "gone" | "silent"> {
    const ask = (client: Client): Promise<SessionState> =>
      client.withDeadline(Date.now() + QUERY_PATIENCE_MS, () =>
        client.workflow.getHandle(this.workflowId).query(STATE_QUERY),
      );
    return this.call(ask).catch((error) => {
      // A missing encryption key is this process's fault, and no sign that the workers are away.
      if (hasCode(error, "INVALID_SETTINGS")) throw error;
      if (/encoding: binary\/encrypted/.test(messageOf(error))) {
        throw new EverloopError(
          "INVALID_SETTINGS",
          "The workers encrypt what Temporal holds. Give this process their EVERLOOP_ENCRYPTION_KEYS.",
        );
      }
      return isNotFound(error) ? "gone" : "silent";
    });
  }

  /** Asks the workflow to end, and ends it by force when no worker obliges. */
  async close(): Promise<void> {
    if (!(await this.findOwnRun())) return;
    await this.ifThere(async (client) => {
      const handle = client.workflow.getHandle(this.workflowId);
      await handle.signal("close" satisfies SignalName);
      await client
        .withDeadline(Date.now() + CLOSE_PATIENCE_MS, () => handle.result())
        .catch(() => handle.terminate("The session was closed."));
    });
  }

  /** Asks the workflow to end if it has nothing to do. Resolves to whether it was running. */
  async rest(): Promise<boolean> {
    if ((await this.findOwnRun())?.status !== STATUS.running) return false;
    await this.ifThere((client) => client.workflow.getHandle(this.workflowId).signal("rest" satisfies SignalName));
    return true;
  }

  async terminate(reason: string): Promise<void> {
    if (!(await this.findOwnRun())) return;
    await this.ifThere((client) => client.workflow.getHandle(this.workflowId).terminate(reason));
  }

  /** Has Temporal delete the history of every run. The server does that in the background. */
  async deleteRuns(): Promise<void> {
    const { namespace } = await this.link.temporal();
    for (const runId of await this.listRuns()) {
      const workflowExecution = { workflowId: this.workflowId, runId };
      await this.ifThere((client) => client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution }));
    }
  }

  /** Temporal's index lags behind, so the newest runs are found by walking back from the last. */
  private async listRuns(): Promise<Set<string>> {
    const { namespace } = await this.link.temporal();
    const runs = new Set<string>();
    const query = queryForWorkflowId(this.workflowId);
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace, query, nextPageToken };
      const page = await this.call((client) => client.workflowService.listWorkflowExecutions(request));
      for (const run of page.executions) {
        const { workflowId, runId } = run.execution ?? {};
        if (runId && workflowId === this.workflowId && (await this.isOwn(run))) runs.add(runId);
      }
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
    let runId = (await this.findOwnRun())?.execution?.runId;
    while (runId && !runs.has(runId)) {
      runs.add(runId);
      const request = { namespace, execution: { workflowId: this.workflowId, runId }, maximumPageSize: 1 };
      const page = await this.ifThere((client) => client.workflowService.getWorkflowExecutionHistory(request));
      runId = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? undefined;
    }
    return runs;
  }

  private async findOwnRun(): Promise<RunInfo | undefined> {
    const run = (await this.describe())?.run;
    return run && (await this.isOwn(run)) ? run : undefined;
  }

  private async isOwn(run: RunInfo): Promise<boolean> {
    return (await ownerOf(this.link, run)) !== "other";
  }

  private startOptions(): WorkflowOptions & { args: [SessionInput] } {
    return {
      workflowId: this.workflowId,
      taskQueue: this.link.settings.taskQueue,
      args: [{ assistant: this.session.assistant, stored: true }],
      memo: { [markOf(this.link.db.deploymentId)]: MARK_VALUE },
      workflowIdConflictPolicy: "USE_EXISTING",
      // How long a worker that is killed inside a workflow task holds the session up.
      workflowTaskTimeout: "5s",
      staticSummary: this.session.assistant,
      // Steps and delegates inherit it. A server with fairness on takes turns among the users in a backlog.
      priority: { fairnessKey: digestOf(this.session.userId ?? this.session.id) },
    };
  }

  private async call<T>(work: (client: Client) => Promise<T>): Promise<T> {
    return (await this.link.temporal()).call(work);
  }

  private async ifThere<T>(work: (client: Client) => Promise<T>): Promise<T | undefined> {
    try {
      return await this.call(work);
    } catch (error) {
      if (!isNotFound(error)) throw error;
      return undefined;
    }
  }
}
