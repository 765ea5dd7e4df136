import { randomUUID } from "node:crypto";
import { branchOf } from "../prisma/memory/branches.js";
import { entriesById, listEntries, type StoredEntry } from "../prisma/memory/entries.js";
import { outdateTurn, setMetadata } from "../prisma/memory/entry-writes.js";
import { eraseEntry, eraseUserMemory, holdSession, isTakenBack } from "../prisma/memory/erase.js";
import { findOwner, lockOrCreateOwner, lockOwner, type Owner } from "../prisma/memory/owners.js";
import { readTables, type Tables, writeTables } from "../prisma/memory/tables.js";
import { earlierVersions } from "../prisma/memory/versions.js";
import { EverloopError, memoryNotFound } from "../protocol/errors.js";
import { addConversation } from "./add-conversation.js";
import { addFacts, deriveId, supersede } from "./changes.js";
import { inputs, parse, parseId } from "./input.js";
import { type Store, searchEntries } from "./search.js";
import type { Memory, MemoryEntry, MemoryScope } from "./types.js";

const QUERY_TIMEOUT_MS = 5000;

async function findEntry(tables: Tables, owner: Owner | undefined, id: string): Promise<StoredEntry | undefined> {
  return owner && (await entriesById(tables, owner, [id]))[0];
}

export function userMemory(store: Store, userId: string, scope?: MemoryScope): Memory {
  const { db, semantic } = store;
  const origin = scope && { sessionId: scope.sessionId, turnId: scope.turnId };
  const heardBy = scope && branchOf(scope);

  function read<T>(work: (tables: Tables, owner: Owner | undefined) => Promise<T>): Promise<T> {
    return readTables(db, async (tables) => work(tables, await findOwner(tables, userId)));
  }

  async function write<T>(work: (tx: Tables, owner: Owner) => Promise<T>): Promise<T> {
    const result = await writeTables(db, async (tx) => {
      // A tool can outlive its session, and nothing would ever erase what it wrote then.
      if (scope && !(await holdSession(tx, scope.sessionId))) {
        throw new EverloopError(
          "SESSION_ERASED",
          `The session "${scope.sessionId}" was erased, so nothing was stored.`,
        );
      }
      if (scope && (await isTakenBack(tx, scope))) {
        throw new EverloopError("TURN_TAKEN_BACK", `The turn "${scope.turnId}" was taken back, so nothing was stored.`);
      }
      return work(tx, await lockOrCreateOwner(tx, userId));
    });
    await semantic?.catchUp(userId);
    return result;
  }

  async function erase<T>(work: (tx: Tables) => Promise<T>): Promise<T> {
    const result = await writeTables(db, work);
    // The rows are gone either way. A log that a reader still holds is overwritten by later writes.
    await db.scrub().catch(() => {});
    return result;
  }

  return {
    async add(text, options) {
      const { content, metadata } = parse(inputs.add, { ...options, content: text }, "The memory");
      const id = deriveId(scope?.idempotencyKey ?? randomUUID(), content, metadata);
      const fact: MemoryEntry = { id, kind: "fact", content, metadata, at: new Date().toISOString(), ...origin };
      return write(async (tx, owner) => {
        const existing = await findEntry(tx, owner, id);
        if (!existing) await addFacts(tx, owner, [fact]);
        return existing?.entry ?? fact;
      });
    },

    async addConversation(conversationId, given) {
      const { id, turns } = parse(inputs.addConversation, { id: conversationId, turns: given }, "The conversation");
      if (turns.length > 0) await write((tx, owner) => addConversation(tx, owner, id, turns));
    },

    async search(query, options) {
      const search = parse(inputs.search, { ...options, query }, "The search");
      const owner = await readTables(db, (tables) => findOwner(tables, userId));
      if (!owner) return [];
      const matches = await searchEntries(store, owner, {
        ...search,
        filter: { ...search.filter, heardBy },
        timeZone: search.timeZone ?? scope?.timeZone,
        patience: { timeoutMs: QUERY_TIMEOUT_MS },
      });
      return matches.map(({ entry, score }) => ({ ...entry, score }));
    },

    async get(id) {
      parseId(id);
      return (await read((tables, owner) => findEntry(tables, owner, id)))?.entry;
    },

    async list(options = {}) {
      const { limit, after, filter } = parse(inputs.list, options, "The listing");
      return read(async (tables, owner) => {
        const last = after === undefined ? undefined : await findEntry(tables, owner, after);
        if (after !== undefined && !last) throw memoryNotFound(after);
        const page = owner
          ? await listEntries(tables, owner, { ...filter, heardBy }, { limit, belowKey: last?.key })
          : [];
        return page.map(({ entry }) => entry);
      });
    },

    async update(id, changes) {
      parseId(id);
      const { content, metadata } = parse(inputs.update, changes, "The update");
      return write(async (tx, owner) => {
        const old = await findEntry(tx, owner, id);
        if (!old) throw memoryNotFound(id);
        const kept = { ...old.entry, metadata: metadata ?? old.entry.metadata };
        if (content === undefined || content === kept.content) {
          await setMetadata(tx, old.key, kept.metadata);
          return kept;
        }
        const now = new Date();
        // A corrected turn stays where and when it was said.
        const next = { ...kept, content, ...(kept.kind === "fact" && { at: now.toISOString(), ...origin }) };
        await supersede(tx, owner, [{ old, next }], { at: now });
        return next;
      });
    },

    async history(id) {
      parseId(id);
      return read(async (tables, owner) => {
        const current = await findEntry(tables, owner, id);
        const earlier = await earlierVersions(tables, userId, id);
        if (!current) return earlier;
        const { id: _id, kind: _kind, speaker: _speaker, ...version } = current.entry;
        return [...earlier, { ...version, status: "current" }];
      });
    },

    async delete(id) {
      parseId(id);
      return erase(async (tx) => {
        const owner = await lockOwner(tx, userId);
        if (!owner) return false;
        const old = await findEntry(tx, owner, id);
        if (old) await outdateTurn(tx, owner, old.entry, "forgotten");
        return eraseEntry(tx, owner, id);
      });
    },

    clear: () => erase((tx) => eraseUserMemory(tx, userId)),
  };
}
