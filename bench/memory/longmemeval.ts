// Reads LongMemEval (Wu et al., 2024, github.com/xiaowu0162/LongMemEval; MIT). The data is not in this repository.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import type { Sample } from "./recall.js";

const questionSchema = z.object({
  question: z.string(),
  haystack_dates: z.array(z.string()),
  haystack_sessions: z.array(
    z.array(z.object({ role: z.string(), content: z.string(), has_answer: z.boolean().optional() })),
  ),
});

/** Takes the authors' JSON array, or JSON Lines, either of them gzipped. Each question has a history of its own. */
export function readLongMemEval(path: string): Sample[] {
  const bytes = readFileSync(path);
  const text = new TextDecoder().decode(path.endsWith(".gz") ? gunzipSync(bytes) : bytes).trim();
  const items: unknown = text.startsWith("[") ? JSON.parse(text) : text.split(/\s*\n/).map((line) => JSON.parse(line));
  return z
    .array(questionSchema)
    .parse(items)
    .flatMap(({ question, haystack_dates, haystack_sessions }) => {
      const evidence: string[] = [];
      const sessions = haystack_sessions.map((session, index) => {
        // From the form "2023/05/30 (Tue) 10:18".
        const at = new Date(`${haystack_dates[index]?.replace(/\(.*\)/, "")} UTC`);
        const turns = session.flatMap(({ role, content, has_answer }, position) => {
          if (content.trim() === "") return [];
          if (has_answer) evidence.push(`${index}:${position}`);
          return { id: `${index}:${position}`, speaker: role, text: content, at };
        });
        return { id: `session-${index}`, turns };
      });
      return evidence.length > 0 ? { sessions, questions: [{ text: question, evidence }] } : [];
    });
}
