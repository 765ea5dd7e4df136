import type { Client, Workflow, WorkflowOptions } from "@temporalio/client";
import { EverloopError, hasCode, messageOf } from "../protocol/errors.js";
import {
  type SessionInput,
  type Signal,
  type SignalName,
  STATE_QUERY,
  WORKFLOW_TYPE,
  workflowIdOf,
} from "../protocol/signals.js";
import type { SessionState } from "../protocol/state.js";
import type { Link } from "./link.js";

const QUERY_PATIENCE_MS = 2000;
const CLOSE_PATIENCE_MS = 3000;

function isNotFound(error: unknown): boolean {
  const code = (error as { code?: unknown } | undefined)?.code;
  return (error instanceof Error && error.name === "WorkflowNotFoundError") || code === 5;
}

/** A session's workflow, as a client reaches it. Whatever is sent starts it if it has gone. */
export class SessionWorkflow {
  private readonly workflowId: string;

  constructor(
    private readonly link: Link,
    private readonly session: { id: string; assistant: string },
  ) {
    this.workflowId = workflowIdOf(session.id);
  }

  async start(): Promise<void> {
    await this.call((client) => client.workflow.start(WORKFLOW_TYPE, this.startOptions()));
  }

  async signal(...[signal, ...signalArgs]: Signal): Promise<void> {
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
    await this.ifThere(async (client) => {
      const handle = client.workflow.getHandle(this.workflowId);
      await handle.signal("close" satisfies SignalName);
      await client
        .withDeadline(Date.now() + CLOSE_PATIENCE_MS, () => handle.result())
        .catch(() => handle.terminate("The session was closed."));
    });
  }

  async terminate(reason: string): Promise<void> {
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
    await this.call(async (client) => {
      for await (const { runId } of client.workflow.list({ query: `WorkflowId = ${JSON.stringify(this.workflowId)}` }))
        runs.add(runId);
    });
    let runId = (await this.ifThere((client) => client.workflow.getHandle(this.workflowId).describe()))?.runId;
    while (runId && !runs.has(runId)) {
      runs.add(runId);
      const request = { namespace, execution: { workflowId: this.workflowId, runId }, maximumPageSize: 1 };
      const page = await this.ifThere((client) => client.workflowService.getWorkflowExecutionHistory(request));
      runId = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? undefined;
    }
    return runs;
  }

  private startOptions(): WorkflowOptions & { args: [SessionInput] } {
    return {
      workflowId: this.workflowId,
      taskQueue: this.link.settings.taskQueue,
      args: [{ assistant: this.session.assistant, stored: true }],
      workflowIdConflictPolicy: "USE_EXISTING",
      // How long a worker that is killed inside a workflow task holds the session up.
      workflowTaskTimeout: "5s",
      staticSummary: this.session.assistant,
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
