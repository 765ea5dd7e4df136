// A broken or expired image or file would fail every later turn too. It is found, and kept from that model.
import { urlOf } from "../../conversation/message.js";
import { type ModelError, modelNameOf } from "../../models/types.js";
import { markRejected } from "../../prisma/store/rejected-attachments.js";
import { updateStep } from "../../prisma/store/steps.js";
import type { Usage } from "../../protocol/usage.js";
import {
  digestOfAttachment,
  nameOf,
  type PromptAttachment,
  promptAttachmentsOf,
  sendableAttachments,
} from "../context/attachments.js";
import type { TurnPrompt } from "../context/build-prompt.js";
import type { ModelAttempt } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import { NO_VISION } from "./ask-model.js";
import { CulpritSearch, type SuspectRules } from "./culprit-search.js";

const ABOUT_ATTACHMENTS =
  /image|(?<![a-z])files?(?![a-z])|pdf|document|media|mime|download|multi.?modal|content.{0,12}type|message format/i;

/** An overflow with less than this attached is taken for one of the text. */
const HEAVY_BYTES = 2 ** 20;

function isRefusal({ code, message }: ModelError): boolean {
  return code === "PROVIDER_BAD_REQUEST" || NO_VISION.test(message);
}

/** Each once. When the provider does not speak of them, only those that this turn brought. */
function suspectsOf({ scope }: ModelAttempt, said: string, { messages, entries }: TurnPrompt): PromptAttachment[] {
  const earlier = entries.filter(({ position }) => position < (scope.turn.firstPosition ?? 0));
  const cleared = new Set(
    ABOUT_ATTACHMENTS.test(said) ? [] : promptAttachmentsOf(earlier.map(({ message }) => message)),
  );
  const suspects = sendableAttachments(messages).filter((part) => !cleared.has(part));
  return [...new Map(suspects.map((part) => [digestOfAttachment(part), part])).values()];
}

const ATTACHMENTS: SuspectRules<PromptAttachment> = {
  partsOf: (suspects) => suspects,
  isRefusal: (error) => isRefusal(error) || error.kind === "overflow",
  // Together they are too many, and the older give way.
  whenBothPass: (older) => older,
};

/** Has the step asked again without what the provider rejected. Resolves to `undefined` when nothing is in doubt. */
export async function withholdRejected(
  attempt: ModelAttempt,
  error: ModelError,
  prompt: TurnPrompt,
): Promise<NextMove | undefined> {
  const said = error.providerMessage ?? error.message;
  const suspects = isRefusal(error) ? suspectsOf(attempt, said, prompt) : [];
  if (suspects.length === 0) return undefined;
  const named = suspects.filter((part) => !part.blob && said.includes(urlOf(part)));
  const search = new CulpritSearch(attempt, ATTACHMENTS);
  return withhold(attempt, await search.culpritsAmong(named.length > 0 ? named : suspects), search.usage, said);
}

/**
 * Like `withholdRejected`, for a turn's first overflow. No compaction would help if what this turn brought is too large
 * by itself, as a PDF of too many pages is.
 */
export async function withholdOversized(
  attempt: ModelAttempt,
  error: ModelError,
  prompt: TurnPrompt,
): Promise<NextMove | undefined> {
  const suspects = attempt.scope.turn.progress?.window ? [] : suspectsOf(attempt, "", prompt);
  const bytes = suspects.reduce((sum, { blob }) => sum + (blob?.size ?? 0), 0);
  if (bytes < HEAVY_BYTES && !suspects.some((part) => part.type === "file")) return undefined;
  const search = new CulpritSearch(attempt, ATTACHMENTS);
  if (await search.isRefused(suspects)) {
    return withhold(
      attempt,
      await search.culpritsAmong(suspects),
      search.usage,
      error.providerMessage ?? error.message,
    );
  }
  await attempt.scope.write((tx, turn) => attempt.spendOnProbes(tx, turn, search.usage));
  return undefined;
}

function withhold(attempt: ModelAttempt, culprits: PromptAttachment[], usage: Usage, said: string): Promise<NextMove> {
  return attempt.commit(async (tx, turn, call) => {
    await updateStep(tx, call, { holder: null });
    await markRejected(tx, call, modelNameOf(attempt.target), culprits.map(digestOfAttachment));
    await attempt.spendOnProbes(tx, turn, usage);
    const names = culprits.slice(0, 10).map(nameOf).join(", ");
    const message = `The provider rejected ${names}, so the model gets its text or a note instead. It said: ${said}`;
    tx.emit(turn.id, { type: "warning.raised", message });
  });
}
