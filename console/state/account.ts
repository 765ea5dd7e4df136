// Who is at the screen. Whenever that changes, nothing of the person before may stay.
import { computed, effect, signal } from "@preact/signals";
import type { z } from "zod";
import type { Status } from "../../server/api-types.js";
import { get, isSignedOut, TOKEN_KEY } from "./api.js";
import { forgetErasedSessions, keptOwner, storeKeptFor, unstoreKept } from "./kept.js";
import { explain } from "./notices.js";
import { beat } from "./use-loaded.js";

const NAME_KEY = "everloop.name";

export const status = signal<z.output<typeof Status> | undefined>(undefined);
export const statusFailure = signal<string | undefined>(undefined);
/** An operator, or a tenant's staff: anyone but an end user. */
export const isStaff = computed(() => status.value !== undefined && status.value.userId === undefined);
export const isOperator = computed(() => isStaff.value && status.value?.tenantId === undefined);
/** Recorded with what staff decide and say. */
export const ownName = signal(localStorage.getItem(NAME_KEY) ?? undefined);

export function setOwnName(name: string | undefined): void {
  ownName.value = name || undefined;
  if (name) localStorage.setItem(NAME_KEY, name);
  else localStorage.removeItem(NAME_KEY);
}

/** Tries the token first, so that a wrong one never replaces a good one. */
export async function signIn(given: string): Promise<boolean> {
  // What a header cannot hold is dropped, and the server then says that the token is wrong.
  const token = given.replaceAll(/[^!-~]/g, "");
  const { status } = await fetch("v1/status", { headers: { authorization: `Bearer ${token}` } });
  if (status === 401) return false;
  localStorage.setItem(TOKEN_KEY, token);
  beat.value++;
  return true;
}

async function startAfresh(newOwner?: string): Promise<void> {
  status.value = undefined;
  setOwnName(undefined);
  // Earlier versions kept drafts and a user's id here.
  localStorage.removeItem("everloop.user");
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("everloop.")) sessionStorage.removeItem(key);
  await unstoreKept(newOwner);
  history.replaceState(null, "", location.pathname);
  location.reload();
}

export function signOut(): Promise<void> {
  localStorage.removeItem(TOKEN_KEY);
  return startAfresh();
}

async function readStatus(): Promise<void> {
  const next = await get<z.output<typeof Status>>("/status");
  const owner = JSON.stringify([next.userId, next.tenantId]);
  if ((keptOwner() ?? owner) !== owner) return startAfresh(owner);
  if (!status.peek() || isSignedOut.peek()) {
    await storeKeptFor(owner);
    forgetErasedSessions().catch(() => {});
  }
  isSignedOut.value = false;
  // Each new value draws the whole page again.
  if (JSON.stringify(next) !== JSON.stringify(status.peek())) status.value = next;
}

export function watchAccount(): void {
  let isReading = false;
  beat.subscribe(async () => {
    if (isReading) return;
    isReading = true;
    statusFailure.value = await readStatus().then(() => undefined, explain);
    isReading = false;
  });
  effect(() => {
    if (isSignedOut.value) void unstoreKept();
  });
  addEventListener("storage", ({ key, newValue }) => {
    if (key === TOKEN_KEY && newValue === null) void startAfresh();
  });
}
