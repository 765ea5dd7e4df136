// Where two answers to one turn part.
import { isDeepStrictEqual } from "node:util";
import type { Assistant } from "../../assistant/index.js";
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import { addUsage } from "../../conversation/usage.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import { parseJson, withCost } from "../internals.js";
import { isSameCall, type Playback } from "./playback.js";
import type { Played, RecordedCall } from "./recording.js";
import type { Divergence, ReplayedCall, TurnAnswer } from "./types.js";

const PROBLEM_LENGTH = 500;

/** A turn that ran without prices gets today's, where its model still has one. */
function usageOf({ modelCalls }: Played, assistants: Assistant[]): Usage {
  return modelCalls.reduce((sum, { name, usage }) => {
    const price = assistants.map(({ budget }) => budget.prices?.[name]).find(Boolean);
    return usage ? addUsage(sum, usage.cost === undefined ? withCost(usage, price) : usage) : sum;
  }, NO_USAGE);
}

function problemOf(call: RecordedCall, recorded: RecordedCall[], playback: Playback): string | undefined {
  const equal = recorded.filter((one) => isSameCall(one, call));
  if (!call.result.isError || playback.wasAnswered(call) || equal.some(({ result }) => result.isError))
    return undefined;
  return preview(textOf(call.result.content).replace(/^Error: /, ""), PROBLEM_LENGTH);
}

export function describeAnswer(played: Played, recorded: Played, playback: Playback): TurnAnswer {
  const { outcome, response, error } = played.turn;
  const calls = played.calls
    .filter(({ tool }) => !playback.isLookup(tool))
    .map((call): ReplayedCall => {
      const problem = problemOf(call, recorded.calls, playback);
      return { step: call.step, tool: call.tool, input: call.input, ...(problem !== undefined && { problem }) };
    });
  const usage = usageOf(played, [...playback.assistants.values()]);
  return { calls, outcome: outcome ?? "failed", response: response ?? "", ...(error && { error }), usage };
}

function inSteps({ calls }: TurnAnswer): ReplayedCall[][] {
  return [...new Set(calls.map(({ step }) => step))].map((step) => calls.filter((call) => call.step === step));
}

/** The calls of one step run at once, so their order means nothing. */
function areSameCalls(before: ReplayedCall[], after: ReplayedCall[]): boolean {
  const count = (calls: ReplayedCall[], call: ReplayedCall): number =>
    calls.filter((one) => isSameCall(one, call)).length;
  return before.length === after.length && before.every((call) => count(before, call) === count(after, call));
}

function describeCalls(calls: ReplayedCall[]): string {
  return `calls ${calls.map(({ tool, input }) => `${tool} ${JSON.stringify(input)}`).join(", ")}`;
}

function describeEnd({ outcome, response, error }: TurnAnswer): string {
  if (error) return `fails with ${error.code}: ${error.message}`;
  return `${outcome === "completed" ? "replies" : `ends as ${outcome} with`} ${JSON.stringify(response)}`;
}

export function areSameReplies(before: string, after: string, isStructured: boolean): boolean {
  return before.trim() === after.trim() || (isStructured && isDeepStrictEqual(parseJson(before), parseJson(after)));
}

/** `lastStep` is the one at which the new assistant ended the turn. */
export function findDivergence(
  before: TurnAnswer,
  after: TurnAnswer,
  lastStep: number,
  repliesAgree: boolean,
): Divergence | undefined {
  const [then, now] = [inSteps(before), inSteps(after)];
  for (let index = 0; index < Math.max(then.length, now.length); index++) {
    const [was, is] = [then[index], now[index]];
    const place = { step: is?.[0]?.step ?? lastStep, before: was ? describeCalls(was) : describeEnd(before) };
    if (!is) return { ...place, kind: after.outcome === "completed" ? "calls" : "outcome", after: describeEnd(after) };
    if (!was || !areSameCalls(was, is)) return { ...place, kind: "calls", after: describeCalls(is) };
    const refused = is.find(({ problem }) => problem !== undefined);
    if (refused)
      return { ...place, kind: "refused", after: `${describeCalls([refused])}, and is told: ${refused.problem}` };
  }
  if (before.outcome === after.outcome && repliesAgree) return undefined;
  const kind = before.outcome === after.outcome ? "reply" : "outcome";
  return { step: lastStep, kind, before: describeEnd(before), after: describeEnd(after) };
}
