import { signal } from "@preact/signals";
import { EverloopError } from "../../protocol/errors.js";

export type { Page } from "../../server/api-types.js";

export const TOKEN_KEY = "everloop.token";
/** A request that hangs must end, or nobody would be told of it. A body adds a second for each 20 kB. */
const TIMEOUT_MS = 60_000;
const SLOW_BYTES_PER_MS = 20;

export const isSignedOut = signal(false);
export const isOffline = signal(false);

export function hasToken(): boolean {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

/** A path whose values are escaped, since an id may hold any text. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Leaves out the values that are empty. */
export function withQuery(target: string, values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  return given.length === 0 ? target : `${target}${target.includes("?") ? "&" : "?"}${new URLSearchParams(given)}`;
}

/** Addresses are relative, so that the console works wherever it is mounted. */
export async function open(target: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  const token = localStorage.getItem(TOKEN_KEY);
  if (token !== null) headers.set("authorization", `Bearer ${token}`);
  const bytes = init.body instanceof Blob ? init.body.size : String(init.body).length;
  const signal = init.signal ?? AbortSignal.timeout(TIMEOUT_MS + Math.round(bytes / SLOW_BYTES_PER_MS));
  const response = await fetch(`v1${target}`, { ...init, headers, signal }).catch((error) => {
    if (init.signal?.aborted) throw error;
    if (signal.aborted) throw new Error("The server has not answered in time.");
    isOffline.value = true;
    throw new Error("The server cannot be reached.");
  });
  isOffline.value = false;
  if (response.status === 401 && token === localStorage.getItem(TOKEN_KEY)) isSignedOut.value = true;
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new EverloopError(error?.code ?? (response.status === 413 ? "TOO_LARGE" : "INTERNAL"), error?.message ?? "");
}

export async function get<T>(target: string): Promise<T> {
  return (await open(target)).json();
}

export function isMissing(error: unknown): boolean {
  return error instanceof EverloopError && /_NOT_FOUND$|^SESSION_ERASED$/.test(error.code);
}

export async function exists(target: string): Promise<boolean> {
  try {
    await (await open(target)).body?.cancel();
    return true;
  } catch (error) {
    if (isMissing(error)) return false;
    throw error;
  }
}

export async function send<T = void>(method: "POST" | "PATCH" | "DELETE", target: string, body?: object): Promise<T> {
  const headers = { "content-type": "application/json" };
  const response = await open(target, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? (undefined as T) : response.json();
}
