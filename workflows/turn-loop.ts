import type { Decision, LoopCheckpoint, ToolCalls, TurnEnd } from "../protocol/decisions.js";

/**
 * Who carries out a turn's moves: the workflow, with an activity for each, or with `stepsPerActivity` one activity by
 * itself. That one lacks some moves, and hands them back.
 */
export interface TurnMoves {
  callModel(): Promise<Decision>;
  /** Resolves to the calls that are handed back, if the loop is not to go on. */
  runTools(calls: ToolCalls): Promise<ToolCalls | undefined>;
  compact?(): Promise<void>;
  runLoop?(from: LoopCheckpoint): Promise<TurnEnd | ToolCalls>;
}

/** Calls the model, then its tools, until the turn ends or a move is handed back. */
export async function runTurnLoop(moves: TurnMoves): Promise<Decision> {
  for (;;) {
    const asked = await moves.callModel();
    const decision = asked.type === "loop" && moves.runLoop ? await moves.runLoop(asked) : asked;

    if (decision.type === "tools") {
      const handedBack = await moves.runTools(decision);
      if (handedBack) return handedBack;
    } else if (decision.type === "compact" && moves.compact) await moves.compact();
    else return decision;
  }
}
