// The result of a tool with `keepResult`, such as a loaded skill, is instructions, which a summary would water down.
import { LRUCache } from "lru-cache";
import { textOf, type UserMessage } from "../../conversation/message.js";
import { stubOf } from "../../conversation/stub.js";
import { findPackedMessage } from "../../prisma/store/messages.js";
import { listResultsOf } from "../../prisma/store/steps.js";
import { LIMITS } from "../../protocol/limits.js";
import type { TurnScope } from "../step/turn-scope.js";
import { toEntry } from "./clip.js";

/** The share of the window that they may take. */
const SHARE = 0.3;
const INTRO = "These results of your earlier tool calls still apply. They are not the user's words.";

export interface KeptResults {
  messages: UserMessage[];
  /** Whether the model sees only a part of some. */
  clipped: boolean;
}

// Finding them goes through all of the session's steps, which a step must not do.
const known = new LRUCache<string, KeptResults>({
  maxSize: 16 * 2 ** 20,
  sizeCalculation: (kept) => JSON.stringify(kept).length + 200,
});

/** The results of `tools` that the summary has passed, each text once. If not all fit, the oldest become stubs. */
export async function readKeptResults(scope: TurnScope, window: number, tools: string[]): Promise<KeptResults> {
  const { incarnation, edition, summarizedUpTo } = scope.session;
  if (summarizedUpTo === null || tools.length === 0) return { messages: [], clipped: false };
  const stamp = `${incarnation} ${edition} ${summarizedUpTo} ${window} ${tools}`;
  const cached = known.get(stamp);
  if (cached) return cached;

  const results = await scope.read((reader) => listResultsOf(reader, tools, summarizedUpTo, LIMITS.keptResults));
  const [seen, texts] = [new Set<string>(), [] as string[]];
  let [room, clipped] = [window * SHARE, false];
  for (const { name, messagePosition } of results) {
    const record = await scope.read((reader) => findPackedMessage(reader, messagePosition));
    const content = JSON.stringify(record?.message.content);
    if (!record || seen.has(content)) continue;
    seen.add(content);
    const entry = await toEntry(scope, record, window, 1);
    const fits = entry.tokens <= room;
    texts.unshift(
      `[From ${name}:]\n${fits ? textOf(entry.message.content) : stubOf(entry.position, entry.message.content, name)}`,
    );
    if (fits) room -= entry.tokens;
    clipped ||= entry.clipped || !fits;
  }
  const messages: UserMessage[] = texts.length > 0 ? [{ role: "user", content: [INTRO, ...texts].join("\n\n") }] : [];
  known.set(stamp, { messages, clipped });
  return { messages, clipped };
}
