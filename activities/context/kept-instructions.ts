// System and developer messages in the history are orders, which a summary would water down.
import { LRUCache } from "lru-cache";
import { type SystemMessage, textOf } from "../../conversation/message.js";
import { weighMessage } from "../../conversation/tokens.js";
import { findMessage, listSystemPositions } from "../../prisma/store/messages.js";
import { LIMITS } from "../../protocol/limits.js";
import type { TurnScope } from "../step/turn-scope.js";

/** The share of the window that they may take. */
const SHARE = 0.4;

export interface KeptInstructions {
  messages: SystemMessage[];
  /** Whether some did not fit, and so are only in the summary. */
  isPartial: boolean;
}

// Finding them goes through the whole transcript, which a step must not do.
const known = new LRUCache<string, KeptInstructions>({
  maxSize: 16 * 2 ** 20,
  sizeCalculation: (kept) => JSON.stringify(kept).length + 200,
});

/** The system messages that the summary has passed. If not all fit, the first and then the newest are kept. */
export async function readKeptInstructions(scope: TurnScope, window: number): Promise<KeptInstructions> {
  const { incarnation, edition, summarizedUpTo } = scope.session;
  if (summarizedUpTo === null) return { messages: [], isPartial: false };
  const stamp = `${incarnation} ${edition} ${summarizedUpTo} ${window}`;
  const cached = known.get(stamp);
  if (cached) return cached;

  const positions = await scope.read((reader) => listSystemPositions(reader, summarizedUpTo));
  const candidates = [...positions.slice(0, 1), ...positions.slice(1).reverse()].slice(0, LIMITS.keptSystemMessages);
  const kept: { position: number; message: SystemMessage }[] = [];
  let room = window * SHARE;
  let isPartial = candidates.length < positions.length;
  for (const position of candidates) {
    const stored = (await scope.read((reader) => findMessage(reader, position)))?.message;
    if (stored?.role !== "system") continue;
    const message = { ...stored, content: textOf(stored.content) };
    const tokens = weighMessage(message);
    isPartial ||= tokens > room;
    if (tokens > room) continue;
    kept.push({ position, message });
    room -= tokens;
  }
  const messages = kept.sort((a, b) => a.position - b.position).map(({ message }) => message);
  known.set(stamp, { messages, isPartial });
  return { messages, isPartial };
}
