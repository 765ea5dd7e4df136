// Reads LoCoMo (Maharana et al., 2024, github.com/snap-research/LoCoMo; CC BY-NC 4.0). The data is not in this repository.
import { readFileSync } from "node:fs";
import { z } from "zod";
import type { Sample } from "./recall.js";

const turnsSchema = z.array(
  z.object({ dia_id: z.string(), speaker: z.string(), text: z.string(), blip_caption: z.string().optional() }),
);
const fileSchema = z.array(
  z.object({
    conversation: z.record(z.string(), z.unknown()),
    qa: z.array(z.object({ question: z.string(), evidence: z.array(z.string()), category: z.number() })),
  }),
);
const LAST_ANSWERABLE_CATEGORY = 4;

/** From the form "1:56 pm on 8 May, 2023". */
function parseDate(text: unknown): Date {
  const [time, day] = String(text).split(" on ");
  return new Date(`${day} ${time} UTC`);
}

export function readLocomo(path: string): Sample[] {
  const samples = fileSchema.parse(JSON.parse(new TextDecoder().decode(readFileSync(path))));
  return samples.map(({ conversation, qa }) => {
    const sessions = Object.keys(conversation)
      .filter((key) => /^session_\d+$/.test(key))
      .map((id) => ({
        id,
        turns: turnsSchema.parse(conversation[id]).map(({ dia_id, speaker, text, blip_caption }) => ({
          id: dia_id,
          speaker,
          text: blip_caption ? `${text} ${blip_caption}` : text,
          at: parseDate(conversation[`${id}_date_time`]),
        })),
      }));
    const ids = new Set(sessions.flatMap(({ turns }) => turns.map(({ id }) => id)));
    const questions = qa
      .filter(({ category }) => category <= LAST_ANSWERABLE_CATEGORY)
      .map(({ question, evidence }) => {
        const named = [...evidence.join(" ").matchAll(/D:?(\d+):(\d+)/g)].map(
          ([, a, b]) => `D${Number(a)}:${Number(b)}`,
        );
        return { text: question, evidence: [...new Set(named)].filter((id) => ids.has(id)) };
      })
      .filter(({ evidence }) => evidence.length > 0);
    return { sessions, questions };
  });
}
