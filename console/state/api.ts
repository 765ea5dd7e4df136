import { signal } from "@preact/signals";
import { EverloopError, messageOf } from "../../protocol/errors.js";

export type { Page } from "../../server/api-types.js";

const TOKEN_KEY = "everloop.token";

export const isSignedOut = signal(false);
export const isOffline = signal(false);
/** Why the last thing that the user asked for did not happen. */
export const complaint = signal<string | undefined>(undefined);

export function hasToken(): boolean {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

export function keepToken(token: string): void {
  // What a header cannot hold is dropped, and the server then says that the token is wrong.
  localStorage.setItem(TOKEN_KEY, token.replaceAll(/[^!-~]/g, ""));
}

export function signOut(): void {
  localStorage.removeItem(TOKEN_KEY);
  location.reload();
}

/** A path whose values are escaped, since an id may hold any text. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Addresses are relative, so that the console works wherever it is mounted. */
export async function open(target: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  if (hasToken()) headers.set("authorization", `Bearer ${localStorage.getItem(TOKEN_KEY)}`);
  const response = await fetch(`v1${target}`, { ...init, headers }).catch((error) => {
    if (init.signal?.aborted) throw error;
    isOffline.value = true;
    throw new Error("The server cannot be reached.");
  });
  isOffline.value = false;
  if (response.status === 401) isSignedOut.value = true;
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new EverloopError(error?.code ?? "INTERNAL", error?.message ?? `The server answered ${response.status}.`);
}

export async function get<T>(target: string): Promise<T> {
  return (await open(target)).json();
}

export async function send<T = void>(method: "POST" | "PATCH" | "DELETE", target: string, body?: object): Promise<T> {
  const headers = { "content-type": "application/json" };
  const response = await open(target, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? (undefined as T) : response.json();
}

/** Runs what the user asked for, and tells them if it fails. */
export async function attempt(work: () => Promise<unknown>): Promise<void> {
  complaint.value = undefined;
  try {
    await work();
  } catch (error) {
    complaint.value = messageOf(error);
  }
}
