import { cleanText } from "../../conversation/text.js";
import { weighText } from "../../conversation/tokens.js";
import { modelNameOf } from "../../models/types.js";
import { noteChange } from "../../prisma/store/changes.js";
import { findPackedMessage } from "../../prisma/store/messages.js";
import { readSession } from "../../prisma/store/scope.js";
import type { TurnKey } from "../../protocol/decisions.js";
import type { Entry } from "../step/context-cache.js";
import { noteProgress } from "../step/model-attempt.js";
import type { Runtime } from "../step/runtime.js";
import { readTurn, TurnScope } from "../step/turn-scope.js";
import { buildPrompt } from "./build-prompt.js";
import { toEntry } from "./clip.js";
import { readKeptInstructions } from "./kept-instructions.js";
import { describe, shorten, summarize, summaryTarget } from "./summarize.js";

// Shares of the window, for one request to the summarising model.
const CHUNK = 0.5;
const SUMMARY = 0.12;
const LONGEST_SUMMARY_TOKENS = 4000;
/** A model that finds a request below this too long has another fault than its window. */
const SMALLEST_WINDOW = 1000;

/** Runs of about `tokens` each. A call stays with its results. */
function inChunks(entries: Entry[], tokens: number): Entry[][] {
  const steps: Entry[][] = [];
  for (const entry of entries) {
    if (entry.message.role === "tool") steps.at(-1)?.push(entry);
    else steps.push([entry]);
  }
  const chunks: Entry[][] = [];
  let room = 0;
  for (const step of steps) {
    const weight = step.reduce((sum, entry) => sum + (entry.wholeTokens ?? entry.tokens), 0);
    if (weight > room) {
      chunks.push([]);
      room = tokens;
    }
    chunks.at(-1)?.push(...step);
    room -= weight;
  }
  return chunks;
}

/** After the summary no stub points to a result any more, so it is written from the results themselves. */
async function withoutStubs(scope: TurnScope, entries: Entry[], window: number): Promise<Entry[]> {
  const whole: Entry[] = [];
  for (const entry of entries) {
    const record = entry.wholeTokens && (await scope.read((reader) => findPackedMessage(reader, entry.position)));
    whole.push(record ? await toEntry(scope, record, window, 1) : entry);
  }
  return whole;
}

/** Folds older messages into the session's summary. Each chunk commits by itself, so a crash loses at most one. */
export async function compact(runtime: Runtime, key: TurnKey, signal: AbortSignal): Promise<void> {
  const { session, turn, env } = await readSession(runtime.db, key.sessionId, (reader) => readTurn(reader, key));
  if (turn?.status !== "running") return;
  const scope = await TurnScope.load(runtime, signal, { session, turn, env });
  const { foldable, window } = await buildPrompt(scope, scope.assistant.systemMessage(session.templateParams));

  let useModel = true;
  for (const shown of inChunks(foldable, window * CHUNK)) {
    const chunk = await withoutStubs(scope, shown, window);
    const isOversized = chunk.reduce((sum, entry) => sum + entry.tokens, 0) > window * CHUNK;
    const share = isOversized ? (window * CHUNK) / chunk.length : Infinity;
    const passages = chunk.map((entry) => shorten(describe(entry.message), share));
    const { summarizedUpTo, edition } = scope.session;
    const target = summaryTarget(scope);
    await using spending = scope.spending;
    // The next step finds the same, and ends the turn.
    if (!(await spending.reserve(target, weighText(passages.join()) + window * SUMMARY, signal))) return;
    const summary = await summarize(
      scope,
      passages,
      Math.min(window * SUMMARY, LONGEST_SUMMARY_TOKENS),
      useModel && !scope.isOverBudget(),
    );
    useModel = !summary.fallback;
    if (summary.overflowedAt && summary.overflowedAt >= SMALLEST_WINDOW) {
      // The window is smaller than thought. The next step finds that it must still compact, and then in smaller chunks.
      const smaller = Math.floor(Math.min(window * CHUNK, summary.overflowedAt));
      return scope.write((tx, current) => noteProgress(tx, current, { window: smaller }));
    }

    const isStored = await scope.write(async (tx, current) => {
      const isSuperseded = tx.session.summarizedUpTo !== summarizedUpTo || tx.session.edition !== edition;
      if (isSuperseded || current.status !== "running") return false;
      await noteChange(tx, current.id, "summary");
      tx.update({ summary: cleanText(summary.text), summarizedUpTo: chunk.at(-1)?.position });
      await scope.spend(tx, current, { model: modelNameOf(target), purpose: "summary", usage: summary.usage });
      tx.emit(current.id, { type: "context.compacted", messages: chunk.length, fallback: summary.fallback });
      return true;
    });
    if (!isStored) return;
  }
  const foldedInstructions = foldable.some(({ message }) => message.role === "system");
  if (foldedInstructions && (await readKeptInstructions(scope, window)).isPartial) {
    const message =
      "The history's system messages are too many or too long to keep word for word, so some are now only summarised. Shorten them, or raise the assistant's contextTokens.";
    await scope.write(async (tx, current) => void tx.emit(current.id, { type: "warning.raised", message }));
  }
}
