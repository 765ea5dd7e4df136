// What a person has written and not yet sent. It outlives a reload, in IndexedDB because files can be large.
import { signal } from "@preact/signals";
import { clear, createStore, entries, get, promisifyRequest, setMany } from "idb-keyval";
import type { SessionSummary } from "../../server/api-types.js";
import { exists, path } from "./api.js";
import { complain } from "./notices.js";

/** An id can be used again after an erasure, so a session is also known by when it was made. */
export type SessionKey = Pick<SessionSummary, "id" | "createdAt">;

const OWNER = "owner";
const database = createStore(`everloop ${location.pathname}`, "kept");
const kept = signal(new Map<string, unknown>());

function prefixOf({ id, createdAt }: SessionKey): string {
  return path`${id}/${createdAt}/`;
}

function put(key: string, value: unknown): void {
  const next = new Map(kept.peek());
  if (value === undefined) next.delete(key);
  else next.set(key, value);
  kept.value = next;
  database("readwrite", (store) => {
    if (value === undefined) store.delete(key);
    else store.put(value, key);
    // Left to itself, a transaction commits only once this page has heard back, and a page that is left never does.
    store.transaction.commit();
    return promisifyRequest(store.transaction);
  }).catch(() => {
    if (value !== undefined) complain("This browser cannot store your draft, so a reload would lose it.");
  });
}

export async function loadKept(): Promise<void> {
  kept.value = new Map(await entries<string, unknown>(database).catch(() => []));
}

/** `undefined` removes it. */
export function keep(session: SessionKey, name: string, value: unknown): void {
  put(prefixOf(session) + name, value);
}

/** All whose names begin so. */
export function keptOf<T>(session: SessionKey, start: string): T[] {
  const prefix = prefixOf(session) + start;
  return [...kept.value].flatMap(([key, value]) => (key.startsWith(prefix) ? [value as T] : []));
}

/** Drops what was written in sessions of this id, except in `current`. */
export function forgetSession(id: string, current?: SessionKey): void {
  for (const key of kept.peek().keys()) {
    if (key.startsWith(path`${id}/`) && !(current && key.startsWith(prefixOf(current)))) put(key, undefined);
  }
}

export async function forgetErasedSessions(): Promise<void> {
  const ids = [...kept.peek().keys()].filter((key) => key !== OWNER).map((key) => key.split("/")[0] as string);
  for (const id of new Set(ids)) if (!(await exists(`/sessions/${id}`))) forgetSession(decodeURIComponent(id));
}

export function keptOwner(): string | undefined {
  return kept.peek().get(OWNER) as string | undefined;
}

/**
 * Empties the browser's storage, unless another tab has filled it for `newOwner` already. This page still has
 * everything, should the same person sign in again.
 */
export async function unstoreKept(newOwner?: string): Promise<void> {
  if (newOwner !== undefined && (await get(OWNER, database).catch(() => {})) === newOwner) return;
  await clear(database).catch(() => {});
}

export async function storeKeptFor(owner: string): Promise<void> {
  kept.value = new Map([...kept.peek(), [OWNER, owner]]);
  await setMany([...kept.peek()], database).catch(() => {});
}
