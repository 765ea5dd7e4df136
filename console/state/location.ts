// The part of the address after "#", which no server or log ever sees: what is open and, once, the token.
import { signal } from "@preact/signals";
import { signIn } from "./account.js";

export type View = "inbox" | "usage" | "schedules" | "webhooks";

export const place = signal<{ sessionId?: string; view?: string }>({});
export const wasTokenRefused = signal(false);

export function linkTo(sessionId: string | undefined): string {
  return sessionId === undefined ? "#" : `#${new URLSearchParams({ session: sessionId })}`;
}

export function linkToView(view: View): string {
  return `#view=${view}`;
}

export function goTo(sessionId: string | undefined): void {
  location.hash = linkTo(sessionId);
}

export async function readLocation(): Promise<void> {
  const values = new URLSearchParams(location.hash.slice(1));
  const token = values.get("token");
  place.value = { sessionId: values.get("session") || undefined, view: values.get("view") ?? undefined };
  if (token === null) return;
  values.delete("token");
  history.replaceState(null, "", `#${values}`);
  wasTokenRefused.value = !(await signIn(token).catch(() => false));
}
