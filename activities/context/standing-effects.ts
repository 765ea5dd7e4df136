// Tells the model of the calls that a rewind could not undo. The transcript has nothing else of their turns.
import { weighMessage } from "../../conversation/tokens.js";
import type { StandingEffect } from "../../prisma/records.js";
import type { Entry } from "../step/context-cache.js";

const INTRO =
  "At this point, a part of the conversation was taken back. These tool calls from it were not undone, so whatever they did still stands:";

function toNote(position: number, effects: StandingEffect[]): Entry {
  const lines = effects.map(
    ({ tool, input, isUncertain }) =>
      `- ${tool} ${JSON.stringify(input)}${isUncertain ? " (it broke off, and may not have taken effect)" : ""}`,
  );
  const message = { role: "user", content: [INTRO, ...lines].join("\n") } as const;
  // Between two places, so that it is taken for no message of the transcript.
  return { position: position - 0.5, turnId: null, message, tokens: weighMessage(message), clipped: false };
}

/** A note stays where its turn stood, so the prompt's start never changes. It is not summarised away. */
export function withStandingEffects(entries: Entry[], standing: StandingEffect[] | null): Entry[] {
  if (!standing) return entries;
  const noted = [...entries];
  for (const place of new Set(standing.map(({ position }) => position))) {
    const index = noted.findIndex(({ position, message }) => position >= place && message.role !== "tool");
    const effects = standing.filter(({ position }) => position === place);
    noted.splice(index === -1 ? noted.length : index, 0, toNote(place, effects));
  }
  return noted;
}
