// What a session's finished turn adds to memory: the turn itself, and the changes that it makes to the facts.
import { sliceText } from "../conversation/text.js";
import { type Entry, entriesById, entryAt, type StoredEntry } from "../prisma/memory/entries.js";
import { outdateTurn } from "../prisma/memory/entry-writes.js";
import { eraseEntry } from "../prisma/memory/erase.js";
import { type OwedTurn, takeUnsearchable } from "../prisma/memory/owed.js";
import type { Owner } from "../prisma/memory/owners.js";
import type { Tables } from "../prisma/memory/tables.js";
import { addFacts, analyse, appendTurns, deriveId, supersede } from "./changes.js";
import { fold } from "./terms.js";

export type FactChange =
  | { action: "add"; content: string }
  | { action: "update"; fact: Entry; content: string }
  | { action: "retire" | "forget"; fact: Entry };

const QUESTION_LENGTH = 500;

function entryOf({ sessionId, turnId, at }: OwedTurn, part: unknown, content: string): Omit<Entry, "kind"> {
  return { id: deriveId(sessionId, turnId, part), content, metadata: {}, at: at.toISOString(), sessionId, turnId };
}

/** Makes the user's owed turns searchable, whatever comes of their extraction. */
export async function addOwedTurns(tx: Tables, owner: Owner): Promise<void> {
  for (const turn of await takeUnsearchable(tx, owner.userId)) {
    const entries = Object.entries({ user: turn.userText, assistant: turn.replyText })
      .filter(([, text]) => text.trim() !== "")
      .map(([speaker, text]): Entry => ({ ...entryOf(turn, speaker, text), kind: "turn", speaker }));
    await appendTurns(tx, owner, turn, entries);
  }
}

/** The end of the assistant's previous reply, if that asked something. */
export async function questionBefore(tables: Tables, owner: Owner, turn: OwedTurn): Promise<string | undefined> {
  const [said] = await entriesById(tables, owner, [entryOf(turn, "user", "").id]);
  const before = said?.place && (await entryAt(tables, owner, { ...said.place, position: said.place.position - 1 }));
  if (before?.entry.speaker !== "assistant" || !analyse(before.entry).asks) return undefined;
  return sliceText(before.entry.content, Math.max(0, before.entry.content.length - QUESTION_LENGTH));
}

function gistOf(content: string): string {
  return fold(content)
    .replace(/\s+/g, " ")
    .replace(/(?<![.。!\s])[.。!\s]+$/, "");
}

/** Leaves one change for each fact, and none that says what a remaining fact says already. */
export function withoutRepeats(changes: FactChange[], known: Entry[]): FactChange[] {
  const edits = new Map<string, FactChange>();
  for (const change of changes) {
    if (change.action === "add" || edits.has(change.fact.id)) continue;
    if (change.action !== "update" || change.content !== change.fact.content) edits.set(change.fact.id, change);
  }
  const said = new Set(known.filter(({ id }) => !edits.has(id)).map(({ content }) => gistOf(content)));
  return [...edits.values(), ...changes.filter(({ action }) => action === "add")].flatMap((change): FactChange[] => {
    if (!("content" in change)) return [change];
    const isNew = !said.has(gistOf(change.content));
    said.add(gistOf(change.content));
    if (isNew) return [change];
    return change.action === "update" ? [{ action: "retire", fact: change.fact }] : [];
  });
}

/** Resolves to `false`, having written nothing, when a fact has changed since the changes were decided. */
export async function applyChanges(tx: Tables, owner: Owner, turn: OwedTurn, changes: FactChange[]): Promise<boolean> {
  const ids = changes.flatMap((change) => (change.action === "add" ? [] : change.fact.id));
  const stored = new Map((await entriesById(tx, owner, ids)).map((old) => [old.entry.id, old]));
  const added: Entry[] = [];
  const replaced: { old: StoredEntry; next?: Entry }[] = [];
  const forgotten: Entry[] = [];
  for (const change of changes) {
    if (change.action === "add") {
      added.push({ ...entryOf(turn, added.length, change.content), kind: "fact" });
      continue;
    }
    const old = stored.get(change.fact.id);
    if (old?.entry.content !== change.fact.content) return false;
    const { id, kind, metadata } = old.entry;
    if (change.action === "forget") forgotten.push(old.entry);
    else if (change.action !== "update") replaced.push({ old });
    else replaced.push({ old, next: { ...entryOf(turn, id, change.content), id, kind, metadata } });
  }

  await addFacts(tx, owner, added);
  await supersede(tx, owner, replaced, turn);
  for (const fact of forgotten) {
    await outdateTurn(tx, owner, fact, "forgotten");
    // The request to forget names the fact too.
    await outdateTurn(tx, owner, { ...fact, sessionId: turn.sessionId, turnId: turn.turnId }, "forgotten");
    await eraseEntry(tx, owner, fact.id);
  }
  return true;
}
