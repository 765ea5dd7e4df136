import type { Tool } from "../../assistant/define-tool.js";
import { hostedSpecOf } from "../../assistant/hosted-tool.js";
import type { StoredMessage } from "../../conversation/message.js";
import { weighMessage, weighText } from "../../conversation/tokens.js";
import { contextWindowOf, learnContextWindow } from "../../models/context-window.js";
import type { HostedToolSpec, ToolSpec } from "../../models/model.js";
import { maxTokensOf } from "../../models/prompt.js";
import { findPackedMessage } from "../../prisma/store/messages.js";
import type { Entry } from "../step/context-cache.js";
import { targetOf } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";
import { backgroundTools } from "./background-tools.js";
import { READ_RESULT, showContext, toEntry } from "./clip.js";
import { readKeptInstructions } from "./kept-instructions.js";
import { readLiveContext } from "./live-context.js";
import { readResultTool } from "./read-result.js";
import { withStandingEffects } from "./standing-effects.js";

/** The share of the window that is kept free for the reply. Within these bounds it is the assistant's `max_tokens`. */
const REPLY = { least: 0.2, most: 0.5 };
/** The share of the room for messages that stays word for word. */
const KEPT = 0.35;
const SUMMARY_INTRO = "A summary of the conversation so far, in place of its older messages:";

export interface TurnPrompt {
  messages: StoredMessage[];
  tools: ToolSpec[];
  hostedTools: HostedToolSpec[];
  /** Where in `messages` the turn before and this one begin. */
  turnStarts: number[];
  entries: Entry[];
  window: number;
  tokens: number;
  /** The older messages that must go into the summary before this can be sent. */
  foldable: Entry[];
}

export function windowOf(scope: TurnScope): number {
  const window = contextWindowOf(targetOf(scope, scope.turn), scope.assistant.contextTokens);
  return Math.min(window, scope.turn.progress?.window ?? window);
}

const toolWeights = new WeakMap<object, number>();

function weighTool({ name, description, jsonSchema }: Tool): number {
  const weight = toolWeights.get(jsonSchema) ?? weighText(name + description + JSON.stringify(jsonSchema));
  toolWeights.set(jsonSchema, weight);
  return weight;
}

function sum(weights: number[]): number {
  return weights.reduce((total, weight) => total + weight, 0);
}

/** Cuts only before a message that is no tool result, so that calls stay with their results. */
function olderPart(entries: Entry[], keptTokens: number, window: number): Entry[] {
  let cut = entries.length;
  let tokens = 0;
  for (let index = entries.length - 1; index >= 0; index--) {
    const entry = entries[index] as Entry;
    tokens += entry.tokens;
    if (entry.message.role === "tool") continue;
    // The newest step stays unless it alone crowds the window.
    if (tokens > (cut === entries.length ? Math.max(keptTokens, window / 2) : keptTokens)) break;
    cut = index;
  }
  return entries.slice(0, cut);
}

/** The message that opened the turn stays word for word, also once the summary has passed it. */
async function pinnedOpening(scope: TurnScope, window: number): Promise<Entry[]> {
  const { firstPosition } = scope.turn;
  if (firstPosition === null || firstPosition > (scope.session.summarizedUpTo ?? -Infinity)) return [];
  const opening = await scope.read((reader) => findPackedMessage(reader, firstPosition));
  return opening ? [await toEntry(scope, opening, window, 1)] : [];
}

function turnStartsIn(entries: Entry[], firstPosition: number | null): number[] {
  const start = entries.findIndex(({ position }) => position === firstPosition);
  const before = entries[start - 1]?.turnId;
  return [before ? entries.findIndex(({ turnId }) => turnId === before) : start, start].map((index) =>
    Math.max(index, 0),
  );
}

/**
 * What changes from turn to turn (recalled memories, the message's context)
 * stands just before the turn's own message, so that everything before it is cached by the provider.
 */
async function promptWithin(scope: TurnScope, system: string, window: number): Promise<TurnPrompt> {
  const { session, turn } = scope;
  const live = await readLiveContext(scope, window);
  const entries = withStandingEffects([...(await pinnedOpening(scope, window)), ...live], session.standing);

  const tools = [...(await scope.tools())];
  if (await scope.mayHaveBackgroundCalls()) {
    tools.push(...backgroundTools(scope).filter((builtIn) => !tools.some(({ name }) => name === builtIn.name)));
  }
  if (entries.some((entry) => entry.clipped) && !tools.some(({ name }) => name === READ_RESULT)) {
    tools.push(readResultTool(scope, window));
  }
  const head: StoredMessage[] = system ? [{ role: "system", content: system }] : [];
  head.push(...(await readKeptInstructions(scope, window)).messages);
  if (session.summary !== null) head.push({ role: "user", content: `${SUMMARY_INTRO}\n\n${session.summary}` });
  const { recalled, withoutMemories } = turn.progress ?? {};
  const asides: StoredMessage[] = recalled && !withoutMemories ? [{ role: "user", content: recalled }] : [];
  asides.push(...(await showContext(scope, window)));

  const fixedTokens = sum([...head, ...asides].map(weighMessage)) + sum(tools.map(weighTool));
  const tokens = fixedTokens + sum(entries.map((entry) => entry.tokens));
  const replyTokens = Math.max(maxTokensOf(targetOf(scope, turn)) ?? 0, window * REPLY.least);
  const room = window - Math.min(replyTokens, window * REPLY.most);
  const older = tokens > room ? olderPart(live, (room - fixedTokens) * KEPT, window) : [];
  return {
    messages: [
      ...head,
      ...entries.flatMap(({ position, message }) => (position === turn.firstPosition ? [...asides, message] : message)),
    ],
    hostedTools: tools.flatMap((tool) => hostedSpecOf(tool) ?? []),
    turnStarts: turnStartsIn(entries, turn.firstPosition).map((index) => head.length + index),
    tools: tools
      .filter((tool) => !hostedSpecOf(tool))
      .map(({ name, description, jsonSchema }) => ({ name, description, parameters: jsonSchema })),
    entries,
    window,
    tokens,
    foldable: older.some(({ position }) => position !== turn.firstPosition) ? older : [],
  };
}

/** The request for a turn's next step. The server is asked for its window only once that would decide something. */
export async function buildPrompt(scope: TurnScope, system: string): Promise<TurnPrompt> {
  const prompt = await promptWithin(scope, system, windowOf(scope));
  const isTight = prompt.foldable.length > 0 || prompt.entries.some(({ clipped }) => clipped);
  if (!isTight || scope.assistant.contextTokens !== undefined) return prompt;
  await learnContextWindow(targetOf(scope, scope.turn));
  return windowOf(scope) === prompt.window ? prompt : promptWithin(scope, system, windowOf(scope));
}
