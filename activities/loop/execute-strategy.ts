import type { CompiledStrategy } from "../../assistant/strategies.js";
import { parseExact } from "../../conversation/exact-json.js";
import { callsOf, type StoredMessage } from "../../conversation/message.js";
import { type Parsed, parseValue } from "../../conversation/schema/parse-value.js";
import { weighMessages } from "../../conversation/tokens.js";
import { addUsage } from "../../conversation/usage.js";
import type { Generation } from "../../models/types.js";
import type { Reply } from "../../prisma/store/ending.js";
import { endTurn } from "../../prisma/store/ending.js";
import { findNatives, type StoredChoice } from "../../protocol/choice.js";
import { EverloopError, type Failure, messageOf } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import { toJson } from "../../protocol/to-json.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import { answerLoop } from "../step/loop-journal.js";
import { finishModelCall, type ModelAttempt } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import type { TurnScope } from "../step/turn-scope.js";
import { runUserCode, UserCodeError } from "../step/user-code.js";
import { askModel } from "../turn/ask-model.js";
import { commitReply } from "../turn/commit-generation.js";
import { conclude, limitReached, say } from "../turn/conclude.js";
import { MAX_CORRECTIONS } from "../turn/judge.js";

type Choice = StoredChoice | Reply | { error: Failure };

async function readChoice(
  scope: TurnScope,
  { functions }: CompiledStrategy,
  generation: Generation,
): Promise<StoredChoice | string> {
  const [call] = callsOf(generation.message);
  const name = call?.function.name ?? "";
  const chosen = Object.hasOwn(functions, name) ? functions[name] : undefined;
  if (!call || !chosen) return `Answer by calling one of: ${Object.keys(functions).join(", ")}.`;
  if (Object.hasOwn(generation.malformed, call.id)) return `The arguments of ${name} were not a JSON object.`;
  const parse = (): Promise<Parsed> => parseValue(chosen.input, parseExact(call.function.arguments));
  const parsed = await runUserCode(scope, { kind: "tool", name }, parse).catch((error: unknown) => {
    if (error instanceof UserCodeError) return { fault: error.message };
    throw error;
  });
  if ("fault" in parsed) return `The arguments of ${name} were not valid. ${parsed.fault}.`;
  const parsedResult = { name, arguments: parsed.value };
  try {
    const natives = findNatives(parsedResult);
    return { parsedResult: toJson(parsedResult), ...(natives.length > 0 && { natives }) };
  } catch (cause) {
    throw new EverloopError("LOOP_FAILED", `The arguments of ${name} cannot reach the loop. ${messageOf(cause)}`, {
      cause,
    });
  }
}

async function choose(
  attempt: ModelAttempt,
  strategy: CompiledStrategy,
  prompt: StoredMessage[],
): Promise<[Choice, Usage]> {
  const messages = [...prompt];
  let usage = NO_USAGE;
  for (let corrections = 0; ; corrections++) {
    const answer = await askModel(attempt, { purpose: "strategy", messages, tools: strategy.tools, requireTool: true });
    if (answer.type !== "rejected" && answer.generation) usage = addUsage(usage, answer.generation.usage);
    if (answer.type === "blocked") return [{ outcome: "refused", response: answer.reply }, usage];
    if (answer.type === "rejected" && answer.error.kind !== "mistake") throw answer.error;
    if (answer.type === "generated" && answer.generation.finish === "refusal") {
      return [{ outcome: "refused", response: answer.generation.message.content ?? "" }, usage];
    }
    const choice =
      answer.type === "rejected" ? answer.error.message : await readChoice(attempt.scope, strategy, answer.generation);
    if (typeof choice !== "string") return [choice, usage];
    if (corrections === MAX_CORRECTIONS) {
      const message = `The model chose no valid function in ${corrections + 1} tries. ${choice} Simplify the strategy, or use a stronger model.`;
      return [{ error: { code: "INVALID_OUTPUT", message } }, usage];
    }
    messages.push({ role: "user", content: `Your last answer could not be used. ${choice}` });
  }
}

/** Has the model choose one of a strategy's functions. The exchange stays out of the conversation. */
export async function executeStrategy(
  attempt: ModelAttempt,
  name: string,
  params: Record<string, Json>,
): Promise<NextMove> {
  const { scope } = attempt;
  const { assistant, session } = scope;
  const strategy = assistant.strategies.get(name);
  if (!strategy) {
    const message = `"${assistant.name}" has no strategy named "${name}". Add it to createAssistant({ strategies }).`;
    throw new EverloopError("LOOP_FAILED", message);
  }
  const limit = limitReached(scope);
  if (limit) return commitReply(attempt, { outcome: limit, response: "" });

  const system = assistant.systemMessage(session.templateParams);
  const prompt: StoredMessage[] = system ? [{ role: "system", content: system }] : [];
  prompt.push({
    role: "user",
    content: strategy.render({ ...assistant.templateParams, ...session.templateParams, ...params }),
  });
  if (!(await attempt.reserve(weighMessages(prompt))))
    return commitReply(attempt, { outcome: "budget_exceeded", response: "" });
  const [choice, usage] = await choose(attempt, strategy, prompt);

  return attempt.commit(async (tx, turn, call) => {
    await finishModelCall(tx, scope, turn, call, { purpose: "strategy", usage, messagePosition: null, warnings: [] });
    if ("parsedResult" in choice) return answerLoop(tx, turn.id, "strategy", choice);
    if ("error" in choice) return endTurn(tx, turn, choice);
    await say(tx, turn, choice.response);
    await conclude(tx, scope, turn, choice);
  });
}
