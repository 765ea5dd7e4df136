// A provider's filter can object to any earlier text: an imported message, another provider's reply, the summary.

import type { ModelError } from "../../models/types.js";
import { listSinceLastReply, withholdTexts } from "../../prisma/store/messages.js";
import { updateStep } from "../../prisma/store/steps.js";
import type { TurnPrompt } from "../context/build-prompt.js";
import { describe } from "../context/summarize.js";
import { type ModelAttempt, noteProgress } from "../step/model-attempt.js";
import type { NextMove } from "../step/next-move.js";
import { CulpritSearch } from "./culprit-search.js";

/** A message, or without a position a line of the summary. */
interface Suspect {
  text: string;
  position?: number;
}

/** A gateway's firewall answers 403 to text that looks like an attack, such as SQL in a tool's result. */
export function mayBeAboutText({ code, status }: ModelError): boolean {
  return (
    code === "PROVIDER_BAD_REQUEST" || (status === 403 && (code === "PROVIDER_AUTH" || code === "MISSING_API_KEY"))
  );
}

/**
 * Has the step asked again without the earlier texts that the provider rejects by themselves. The search costs tokens,
 * so it waits for the second turn in a row without an answer. Resolves to `undefined` when it finds none.
 */
export async function withholdRejectedTexts(
  attempt: ModelAttempt,
  error: ModelError,
  { entries }: TurnPrompt,
): Promise<NextMove | undefined> {
  const { scope } = attempt;
  const { firstPosition, progress } = scope.turn;
  if (firstPosition === null || progress?.modelCalls || progress?.searchedTexts) return undefined;
  if ((await scope.read((reader) => listSinceLastReply(reader, firstPosition))).since.length === 0) return undefined;

  const lines: Suspect[] = (scope.session.summary?.split("\n") ?? []).map((text) => ({ text }));
  const messages = entries.map(({ message, position }) => ({ text: describe(message), position }));
  const earlier = [...lines, ...messages.filter(({ position }) => position < firstPosition)];
  const search = new CulpritSearch<Suspect>(attempt, {
    partsOf: (suspects) => [{ type: "text", text: `\n\n${suspects.map(({ text }) => text).join("\n")}` }],
    isRefusal: mayBeAboutText,
    whenBothPass: () => [],
  });
  // When the turn's own message is refused too, the fault lies in that message or in the settings.
  const isEarlier =
    earlier.length > 0 &&
    !(await search.isRefused(messages.filter(({ position }) => position >= firstPosition))) &&
    (await search.isRefused(earlier));
  const culprits = isEarlier ? await search.culpritsAmong(earlier) : [];
  await scope.write((tx, turn) => attempt.spendOnProbes(tx, turn, search.usage));
  if (culprits.length === 0) return undefined;

  return attempt.commit(async (tx, turn, call) => {
    await updateStep(tx, call, { holder: null });
    await noteProgress(tx, turn, { searchedTexts: true });
    const positions = culprits.flatMap(({ position }) => position ?? []);
    await withholdTexts(tx, positions.filter(Number.isInteger), "text");
    // The others are notes of effects that stand, each just before its position.
    const standing = tx.session.standing?.filter(({ position }) => !positions.map(Math.ceil).includes(position));
    if (!positions.every(Number.isInteger)) tx.update({ standing });
    const kept = lines.filter((line) => !culprits.includes(line));
    if (kept.length < lines.length) tx.update({ summary: kept.map(({ text }) => text).join("\n") });
    const message = `The provider rejects ${positions.length} earlier message(s) and ${lines.length - kept.length} line(s) of the summary, so the model no longer sees them. It said: ${error.providerMessage ?? error.message}`;
    tx.emit(turn.id, { type: "warning.raised", message });
  });
}
