// How a user's messages enter a turn: screened by the hook, with memories recalled for the first.

import { DEFAULT_BUDGET_TOKENS } from "../../assistant/memory-options.js";
import { sliceText } from "../../conversation/text.js";
import type { Recall } from "../../memory/index.js";
import { isBackgroundResult, listQueuedResults } from "../../prisma/store/background.js";
import { noteChange } from "../../prisma/store/changes.js";
import { moveToTranscript } from "../../prisma/store/ending.js";
import { findOldestMessage } from "../../prisma/store/messages.js";
import {
  blobsOf,
  type PackedContent,
  packContent,
  readAbridged,
  unpackContent,
} from "../../prisma/store/packed-content.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { findTurn, type TurnRecord, updateTurn, withSecrets } from "../../prisma/store/turns.js";
import { LIMITS } from "../../protocol/limits.js";
import { withinHeapShare } from "../step/heap-share.js";
import { enterLoop } from "../step/loop-journal.js";
import { noteProgress } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";

const QUERY_LENGTH = 2000;

interface Screened {
  id: string;
  content: PackedContent;
  block?: string;
}

export interface Received {
  opening?: Screened & { recall?: Recall; warnings?: string[] };
  steers: Screened[];
}

async function screen(scope: TurnScope, sent: TurnRecord | undefined): Promise<Screened | undefined> {
  const content = sent?.status === "queued" ? sent.input?.content : undefined;
  if (!sent || content === undefined) return undefined;
  // A result has been through `afterTool`, and is no message of the user's.
  if (!scope.assistant.hooks.beforeTurn || isBackgroundResult(sent)) return { id: sent.id, content };
  return withinHeapShare(blobsOf(content), async () => {
    const whole = await scope.read((reader) => unpackContent(reader, content));
    const { message, block } = await scope.hook("beforeTurn", { message: whole });
    return { id: sent.id, content: sent.options?.isScreened ? content : packContent(message ?? content), block };
  });
}

async function recall(scope: TurnScope, content: PackedContent): Promise<Recall | undefined> {
  const { runtime, session, assistant, signal } = scope;
  if (!assistant.memory || session.paused) return undefined;
  const oldest = await scope.read((reader) => findOldestMessage(reader, session.summarizedUpTo ?? undefined));
  const text = await scope.read((reader) => readAbridged(reader, content, QUERY_LENGTH * 2));
  return runtime.memory.recall(session.userId, sliceText(text, 0, QUERY_LENGTH), {
    sessionId: session.id,
    familyId: session.familyId,
    budgetTokens: assistant.memory.budgetTokens ?? DEFAULT_BUDGET_TOKENS,
    liveSince: oldest?.createdAt,
    timeZone: scope.env.get("timeZone"),
    signal,
  });
}

/** A reminder or a result is not the user's answer to a loop's question, so the standard tool loop takes it. */
function entersLoop({ assistant, session, turn }: TurnScope): boolean {
  const isAside = isBackgroundResult(turn) || (turn.dueAt !== null && session.loop?.status === "waiting");
  return assistant.loop !== undefined && !isAside && !session.paused;
}

/** The part that may be slow, and so happens before the session is locked. */
export async function prepareMessages(scope: TurnScope, steering: string[]): Promise<Received> {
  const opening = await screen(scope, scope.turn);
  if (opening?.block !== undefined) return { opening, steers: [] };
  const steers: Screened[] = [];
  // Results join whatever turn is running, so those that arrive together cost one.
  const results = (await scope.mayHaveBackgroundCalls()) ? await scope.read(listQueuedResults) : [];
  const joining = [...results.filter((id) => id !== scope.turn.id), ...steering];
  // A custom loop takes a message only as the answer to its question.
  for (const id of opening && entersLoop(scope) ? [] : joining) {
    const steer = await screen(scope, await scope.read((reader) => findTurn(reader, id)));
    if (steer) steers.push(steer);
  }
  return {
    opening: opening && {
      ...opening,
      recall: await recall(scope, opening.content),
      warnings: (await scope.frontendTools()).warnings,
    },
    steers,
  };
}

export async function receiveMessages(
  tx: SessionTransaction,
  scope: TurnScope,
  turn: TurnRecord,
  { opening, steers }: Received,
): Promise<void> {
  if (turn.status === "queued" && turn.firstPosition === null && opening) await open(tx, scope, turn, opening);
  if (turn.status === "queued") {
    await updateTurn(tx, turn, { status: "running" });
    tx.emit(turn.id, { type: "turn.started" });
  }
  for (const steer of steers) await join(tx, turn, steer);
}

async function open(
  tx: SessionTransaction,
  scope: TurnScope,
  turn: TurnRecord,
  { content, block, recall, warnings = [] }: NonNullable<Received["opening"]>,
): Promise<void> {
  const isBlocked = block !== undefined;
  turn.progress = isBlocked
    ? { ending: { outcome: "refused", response: block } }
    : { ...turn.progress, recalled: recall?.text || undefined, recalledRefs: recall?.refs };
  await moveToTranscript(tx, turn, turn, { content, withheld: isBlocked ? "all" : undefined });
  for (const message of warnings) tx.emit(turn.id, { type: "warning.raised", message });
  if (recall?.memories.length) tx.emit(turn.id, { type: "memory.recalled", memories: recall.memories });
  if (!scope.assistant.loop || !entersLoop(scope) || isBlocked) return;
  await noteChange(tx, turn.id, "loop");
  // What is abridged is still too long for a loop, which refuses it.
  enterLoop(tx, scope.assistant.loop, turn.id, await readAbridged(tx, content, LIMITS.loopValueBytes * 2));
}

async function join(tx: SessionTransaction, turn: TurnRecord, { id, content, block }: Screened): Promise<void> {
  const steer = await findTurn(tx, id);
  if (steer?.status !== "queued") return;
  await moveToTranscript(tx, steer, turn, { content, withheld: block === undefined ? undefined : "all" });
  const secrets = steer.options?.secrets;
  if (secrets) await updateTurn(tx, steer, withSecrets(steer, undefined));
  if (block !== undefined)
    return tx.emit(turn.id, { type: "warning.raised", message: `A steer was blocked: ${block}` });

  if (secrets) await updateTurn(tx, turn, withSecrets(turn, [...(turn.options?.secrets ?? []), ...secrets]));
  const context = steer.options?.context;
  if (context) {
    await updateTurn(tx, turn, {
      options: { ...turn.options, context: [...(turn.options?.context ?? []), ...context] },
    });
  }
  // A tool has asked the user something, and here is what the user has to say.
  if (turn.progress?.ending?.outcome === "completed") await noteProgress(tx, turn, { ending: undefined });
}
