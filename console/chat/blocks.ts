import type { HistoryEntry, TurnInfo } from "../../server/api-types.js";

/** A turn with its messages, or a run of messages that belong to none. */
export interface Block {
  key: string;
  turn?: TurnInfo;
  entries: HistoryEntry[];
}

/** The transcript in its order, with the turns that are not in it: waiting, or ended before they began. */
export function toBlocks(entries: HistoryEntry[], turns: Map<string, TurnInfo>, hasEarlier: boolean): Block[] {
  const blocks: Block[] = [];
  for (const entry of entries) {
    const last = blocks.at(-1);
    if (last?.entries[0]?.turnId === entry.turnId) last.entries.push(entry);
    else {
      const turn = entry.turnId === null ? undefined : turns.get(entry.turnId);
      blocks.push({
        key: entry.turnId === null ? `edit ${entry.position}` : `turn ${entry.turnId}`,
        turn,
        entries: [entry],
      });
    }
  }

  const placed = new Set(entries.map(({ turnId }) => turnId));
  // An ended turn before this one may have its messages on a page that is not loaded.
  const oldest = !hasEarlier ? 0 : (blocks.find(({ turn }) => turn)?.turn?.sequence ?? Infinity);
  const outside = [...turns.values()].filter(
    ({ id, status, message, takenBack }) => !placed.has(id) && !takenBack && status !== "joined" && message !== null,
  );
  for (const turn of outside.sort((a, b) => a.sequence - b.sequence)) {
    const block = { key: `turn ${turn.id}`, turn, entries: [] };
    const next = turn.finishedAt ? blocks.findIndex((other) => (other.turn?.sequence ?? 0) > turn.sequence) : -1;
    if (!turn.finishedAt || turn.sequence > oldest) blocks.splice(next === -1 ? blocks.length : next, 0, block);
  }
  return blocks;
}
