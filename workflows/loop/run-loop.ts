import { patched, sleep } from "@temporalio/workflow";
import type { LoopCheckpoint, ToolCalls, TurnEnd, TurnKey } from "../../protocol/decisions.js";
import { toJson } from "../../protocol/to-json.js";
import { run } from "../activities.js";
import type { LiveSession } from "../live-session.js";
import { findLoop } from "./define-loop.js";
import { runLoopSteps } from "./loop-steps.js";

/** Runs a custom loop in the workflow, with an activity for each `ctx` call. */
export async function runLoop(session: LiveSession, turn: TurnKey, from: LoopCheckpoint): Promise<TurnEnd | ToolCalls> {
  const loop = findLoop(from.name);
  // Not a coded error: it fails the workflow task, which then goes to a worker that has the loop.
  if (!loop) throw new Error(`This worker's workflow bundle has no loop named "${from.name}".`);
  try {
    return await runLoopSteps(loop, from, {
      advance: (call, summary) => session.perform(() => run("advanceLoop", { ...turn, ...call }, summary)),
      sleep: (remainingMs) => sleepFor(session, remainingMs),
      asStored,
    });
  } finally {
    // A fresh run has none of the user's code in its history, so that code can change while the loop waits.
    session.rolloverRequested = true;
  }
}

async function sleepFor(session: LiveSession, remainingMs: number): Promise<void> {
  session.isSleeping = true;
  try {
    await sleep(remainingMs);
  } finally {
    session.isSleeping = false;
  }
}

/** The patch: release 0.1.0 stored `{}` for a Map, and failed at a bigint. */
function asStored<T>(value: T): T {
  return patched("faithful-loop-values") ? (toJson(value) as T) : JSON.parse(JSON.stringify(value));
}
