// The part of the address after "#", which no server or log ever sees: the open session and, once, the token.
import { signal } from "@preact/signals";
import { isSignedOut, keepToken } from "./api.js";

export function linkTo(sessionId: string | undefined): string {
  return sessionId === undefined ? "#" : `#${new URLSearchParams({ session: sessionId })}`;
}

function read(): string | undefined {
  const values = new URLSearchParams(location.hash.slice(1));
  const [token, sessionId] = [values.get("token"), values.get("session") || undefined];
  if (token) {
    keepToken(token);
    history.replaceState(null, "", linkTo(sessionId));
    isSignedOut.value = false;
  }
  return sessionId;
}

export const openSessionId = signal(read());

addEventListener("hashchange", () => {
  openSessionId.value = read();
});

export function goTo(sessionId: string | undefined): void {
  location.hash = linkTo(sessionId);
}
