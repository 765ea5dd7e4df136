import {
  ChildWorkflowCancellationType,
  condition,
  getExternalWorkflowHandle,
  isCancellation,
  ParentClosePolicy,
  startChild,
  workflowInfo,
} from "@temporalio/workflow";
import { type SessionInput, type Signal, WORKFLOW_TYPE, workflowIdOf } from "../protocol/signals.js";
import type { LiveSession } from "./live-session.js";

/** The database has what the signal would tell, so a workflow that has ended misses nothing. */
export async function signalSession(sessionId: string, ...[name, payload]: Signal): Promise<void> {
  try {
    await getExternalWorkflowHandle(workflowIdOf(sessionId)).signal(name, payload);
  } catch (error) {
    if (isCancellation(error)) throw error;
  }
}

/** Starts a delegate's workflow, unless it is running. */
export async function startDelegate(sessionId: string, assistant: string): Promise<void> {
  try {
    await startChild(WORKFLOW_TYPE, {
      workflowId: workflowIdOf(sessionId),
      args: [{ assistant, stored: true } satisfies SessionInput],
      memo: workflowInfo().memo,
      workflowTaskTimeout: workflowInfo().taskTimeoutMs,
      staticSummary: `delegate: ${assistant}`,
      // It outlives this run, so that a rollover does not end it. A cancel reaches it as a signal.
      parentClosePolicy: ParentClosePolicy.ABANDON,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
    });
  } catch (error) {
    if (isCancellation(error)) throw error;
  }
}

export async function nudgeParent({ parentId, key }: LiveSession): Promise<void> {
  if (parentId) await signalSession(parentId, "nudge", key.sessionId);
}

/** Keeps the parent's `state` query in step with this delegate's approvals and external calls. */
export async function reportApprovals(session: LiveSession): Promise<never> {
  const pending = (): string =>
    String([
      ...session.pending("approvals").map(({ id }) => id),
      ...session.pending("calls").map(({ id }) => `call ${id}`),
    ]);
  for (let reported = ""; ; ) {
    await condition(() => session.parentId !== undefined && pending() !== reported);
    reported = pending();
    await nudgeParent(session);
  }
}
