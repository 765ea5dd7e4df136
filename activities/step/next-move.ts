// The turn's state machine. Its state is the rows, so a step that is repeated decides the same.
import type { SessionRecord } from "../../prisma/records.js";
import type { Scope } from "../../prisma/store/scope.js";
import { readTurnEnd } from "../../prisma/store/session-state.js";
import { listOpenCalls } from "../../prisma/store/steps.js";
import { isOpen, type TurnRecord } from "../../prisma/store/turns.js";
import type { Decision } from "../../protocol/decisions.js";
import { isInLoop } from "./loop-journal.js";

/** A compaction is left out: only a model step, which weighs the prompt, can ask for one. */
export type NextMove = Exclude<Decision, { type: "compact" }>;

/**
 * Every read is sent at once, so a caller may go on to commit before they are answered.
 *
 * | The rows say | The next move |
 * |---|---|
 * | The turn has ended | `finished` |
 * | A custom loop has the turn | `loop`, from where it stands |
 * | Anything else | `tools`: the last step's calls that lack a result, if any, and then the model |
 */
export async function decideNextMove(
  scope: Scope,
  session: SessionRecord,
  turn: TurnRecord | undefined,
): Promise<NextMove> {
  if (!turn || !isOpen(turn)) return readTurnEnd(scope, session, turn);
  if (session.loop && isInLoop(session, turn)) {
    const { name, step, state, message, journal } = session.loop;
    return { type: "loop", name, step, state, message, journal };
  }
  const step = turn.step - 1;
  const open = await listOpenCalls(scope, turn.id, step);
  const calls = open.map(({ callIndex, name }) => ({ position: callIndex, tool: name }));
  return { type: "tools", step, calls, usage: session.usage };
}
