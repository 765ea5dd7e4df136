// What a model's output means for its turn: run tools, try again, or end.

import { hostedSpecOf } from "../../assistant/hosted-tool.js";
import { callsOf, type ToolCall } from "../../conversation/message.js";
import type { Generation } from "../../models/types.js";
import type { Reply } from "../../prisma/store/ending.js";
import type { Failure } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { OfferedTools } from "../context/offered-tools.js";
import type { ModelAttempt } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";
import { checkOutput } from "./check-output.js";
import { limitReached } from "./conclude.js";

export const MAX_CORRECTIONS = 2;

export interface Verdict {
  /** Each call, with the reason why it will not run if there is one. */
  calls: { call: ToolCall; refusal?: string }[];
  /** Sent to the model, which then tries again. */
  feedback?: string;
  end?: Reply | { error: Failure };
}

export function mayCorrect({ turn }: TurnScope): boolean {
  return (turn.progress?.corrections ?? 0) < MAX_CORRECTIONS;
}

function refusalOf(
  call: ToolCall,
  callIndex: number,
  generation: Generation,
  offered: OfferedTools,
): string | undefined {
  const { name } = call.function;
  const tools = offered.listed.filter((tool) => !hostedSpecOf(tool));
  if (![...tools, ...(offered.search?.hidden ?? [])].some((tool) => tool.name === name)) {
    const known = tools.map((tool) => tool.name).join(", ");
    return `There is no tool named "${name}". ${known ? `Use one of: ${known}.` : "Answer without tools."}`;
  }
  if (Object.hasOwn(generation.malformed, call.id)) {
    return `The arguments were not a JSON object, so the tool did not run. Call it again with valid JSON. You sent: ${generation.malformed[call.id]}`;
  }
  if (callIndex < LIMITS.parallelCalls) return undefined;
  return `At most ${LIMITS.parallelCalls} calls run in one step, so this one did not. Make it again.`;
}

export async function judge(attempt: ModelAttempt, generation: Generation, offered: OfferedTools): Promise<Verdict> {
  const { scope } = attempt;
  const { message, finish, usage } = generation;
  const response = message.content ?? "";
  const calls = callsOf(message);
  const limit = limitReached(scope, usage);
  const canRetry = !limit && mayCorrect(scope);

  if (calls.length > 0 && limit) {
    const refusal = `The turn reached its ${limit === "step_limit" ? "limit of steps" : "budget"} before this call ran.`;
    return { calls: calls.map((call) => ({ call, refusal })), end: { outcome: limit, response } };
  }
  if (calls.length > 0) {
    return {
      calls: calls.map((call, callIndex) => ({ call, refusal: refusalOf(call, callIndex, generation, offered) })),
    };
  }
  if (finish === "refusal") return { calls: [], end: { outcome: "refused", response } };
  if (generation.cutCall && canRetry) {
    const feedback =
      "Your output hit its length limit inside a tool call, so that call did not run. Make it again with shorter arguments, or split the work over several calls.";
    return { calls: [], feedback };
  }
  if (finish === "length") return { calls: [], end: { outcome: "truncated", response } };

  const schema = scope.turn.options?.schema;
  if (!schema) return { calls: [], end: { outcome: "completed", response } };
  const output = await checkOutput(attempt, response, schema);
  if ("unusable" in output) {
    const message = `The message's schema cannot be used: ${output.unusable}. Send the message with a valid JSON Schema.`;
    return { calls: [], end: { error: { code: "INVALID_ARGUMENT", message } } };
  }
  if ("json" in output) return { calls: [], end: { outcome: "completed", response: output.json, structured: true } };
  if (canRetry) {
    return {
      calls: [],
      feedback: `Your reply does not fit the required schema. ${output.fault}\nReply again, with only the corrected JSON.`,
    };
  }
  if (limit) return { calls: [], end: { outcome: limit, response } };
  const cause = `The model's reply missed the schema ${MAX_CORRECTIONS + 1} times. ${output.fault}`;
  return {
    calls: [],
    end: {
      error: {
        code: "INVALID_OUTPUT",
        message: `${cause} Simplify the schema, describe its fields, or use a stronger model.`,
      },
    },
  };
}
