import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../prisma/memory/entries.js";
import { setMetadata } from "../prisma/memory/entry-writes.js";
import type { Owner } from "../prisma/memory/owners.js";
import type { Tables } from "../prisma/memory/tables.js";
import { EverloopError } from "../protocol/errors.js";
import { appendTurns, deriveId, supersede } from "./changes.js";
import type { ParsedTurn } from "./input.js";

function idTaken(id: string, by: string): EverloopError {
  return new EverloopError(
    "INVALID_ARGUMENT",
    `The turn id "${id}" is already used by ${by}. Ids are per user: make each one unique, for example by starting it with the conversation's id. Nothing was added.`,
  );
}

/** Adds the turns that are new, and corrects those whose text, speaker, time or metadata changed. */
export async function addConversation(
  tx: Tables,
  owner: Owner,
  conversationId: string,
  turns: ParsedTurn[],
): Promise<void> {
  const now = new Date();
  const given = new Map<string, { entry: Entry; isDated: boolean }>();
  for (const [index, { speaker, text, at, metadata = {}, ...turn }] of turns.entries()) {
    const id = turn.id ?? deriveId(conversationId, index, speaker, text, at);
    if (given.has(id)) throw idTaken(id, "another of these turns");
    const time = (at ?? now).toISOString();
    const entry: Entry = { id, kind: "turn", content: text, metadata, at: time, speaker, conversationId };
    given.set(id, { entry, isDated: at !== undefined });
  }

  const entries = [...given.values()].map(({ entry }) => entry);
  const corrections = [];
  for (const old of await appendTurns(tx, owner, { conversationId }, entries)) {
    const { id, content, speaker, at, metadata, conversationId: other } = old.entry;
    const turn = given.get(id);
    if (!turn || other !== conversationId) throw idTaken(id, other ? `conversation "${other}"` : "another entry");
    const next = turn.isDated ? turn.entry : { ...turn.entry, at };
    if (next.content !== content || next.speaker !== speaker || next.at !== at) corrections.push({ old, next });
    else if (!isDeepStrictEqual(next.metadata, metadata)) await setMetadata(tx, old.key, next.metadata);
  }
  await supersede(tx, owner, corrections, { at: now });
}
