import type { Tool } from "../../assistant/define-tool.js";
import { hostedSpecOf } from "../../assistant/hosted-tool.js";
import { callsOf, type StoredMessage } from "../../conversation/message.js";
import { READ_RESULT } from "../../conversation/stub.js";
import { weighMessage, weighText } from "../../conversation/tokens.js";
import { contextWindowOf, learnContextWindow } from "../../models/context-window.js";
import type { HostedToolSpec, ToolSpec } from "../../models/model.js";
import { maxTokensOf } from "../../models/prompt.js";
import { findPackedMessage } from "../../prisma/store/messages.js";
import type { Entry } from "../step/context-cache.js";
import { targetOf } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";
import { showContext, toEntry } from "./clip.js";
import { readKeptInstructions } from "./kept-instructions.js";
import { readKeptResults } from "./kept-results.js";
import { readLiveContext } from "./live-context.js";
import { type OfferedTools, offerTools } from "./offered-tools.js";
import { withStandingEffects } from "./standing-effects.js";
import { WRAPPING_TOKENS, wrapCalls } from "./wrapped-calls.js";

/** The share of the window that is kept free for the reply. Within these bounds it is the assistant's `max_tokens`. */
const REPLY = { least: 0.2, most: 0.5 };
/** The share of the room for messages that stays word for word. */
const KEPT = 0.35;
const SUMMARY_INTRO = "A summary of the conversation so far, in place of its older messages:";

export interface TurnPrompt {
  messages: StoredMessage[];
  tools: ToolSpec[];
  hostedTools: HostedToolSpec[];
  offered: OfferedTools;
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

/** To a twentieth of the window, so that a few more words in the system message seldom move the stubs. */
function roundedDown(tokens: number, window: number): number {
  return Math.max(1, Math.floor((tokens * 20) / window)) * (window / 20);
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
  const own = await scope.tools();
  const keptTools = own.flatMap(({ name, keepResult }) => (keepResult ? name : []));
  const kept = await readKeptResults(scope, window, keptTools);
  const instructions = [system, ...own.map((tool) => tool.instructions)].filter(Boolean).join("\n\n");
  const head: StoredMessage[] = instructions ? [{ role: "system", content: instructions }] : [];
  head.push(...(await readKeptInstructions(scope, window)).messages, ...kept.messages);
  if (session.summary !== null) head.push({ role: "user", content: `${SUMMARY_INTRO}\n\n${session.summary}` });
  const headTokens = sum(head.map(weighMessage));
  const replyTokens = Math.max(maxTokensOf(targetOf(scope, turn)) ?? 0, window * REPLY.least);
  const room = window - Math.min(replyTokens, window * REPLY.most);

  const plain = await offerTools(scope, window, false);
  const isLean = scope.assistant.leanContext && !own.some(({ name }) => name === READ_RESULT);
  const left = roundedDown(room - headTokens - sum(plain.listed.map(weighTool)), window);
  const live = await readLiveContext(scope, window, isLean ? { room: left, except: keptTools } : undefined);
  const entries = withStandingEffects([...(await pinnedOpening(scope, window)), ...live], session.standing);
  const isClipped = kept.clipped || entries.some(({ clipped }) => clipped);
  const offered = isClipped && !plain.search ? await offerTools(scope, window, true) : plain;
  const tools = offered.listed;
  const { recalled, withoutMemories } = turn.progress ?? {};
  const asides: StoredMessage[] = recalled && !withoutMemories ? [{ role: "user", content: recalled }] : [];
  asides.push(...(await showContext(scope, window)));

  const calls = offered.search ? sum(entries.map(({ message }) => callsOf(message).length)) : 0;
  const fixedTokens = headTokens + sum(asides.map(weighMessage)) + sum(tools.map(weighTool));
  const tokens = fixedTokens + sum(entries.map((entry) => entry.tokens)) + calls * WRAPPING_TOKENS;
  const older = tokens > room ? olderPart(live, (room - fixedTokens) * KEPT, window) : [];
  return {
    messages: [
      ...head,
      ...entries.flatMap(({ position, message }) =>
        position === turn.firstPosition ? [...asides, message] : wrapCalls(message, offered),
      ),
    ],
    hostedTools: tools.flatMap((tool) => hostedSpecOf(tool) ?? []),
    turnStarts: turnStartsIn(entries, turn.firstPosition).map((index) => head.length + index),
    tools: tools
      .filter((tool) => !hostedSpecOf(tool))
      .map(({ name, description, jsonSchema }) => ({ name, description, parameters: jsonSchema })),
    offered,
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
