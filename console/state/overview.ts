// What is polled: the workers, and the list of sessions.
import { signal } from "@preact/signals";
import type { z } from "zod";
import { messageOf } from "../../protocol/errors.js";
import type { SessionSummary, Status } from "../../server/api-types.js";
import { get, isSignedOut, type Page, path } from "./api.js";
import { pause } from "./follow-events.js";

const POLL_MS = 3000;

export const status = signal<z.output<typeof Status> | undefined>(undefined);
export const overviewFailure = signal<string | undefined>(undefined);
export const sessions = signal<Page<SessionSummary, string> | undefined>(undefined);

function merge(newer: SessionSummary[], older: SessionSummary[]): SessionSummary[] {
  const ids = new Set(newer.map(({ id }) => id));
  return [...newer, ...older.filter(({ id }) => !ids.has(id))];
}

/** Only the first page is read again: whatever changes moves into it. */
async function refreshOverview(): Promise<void> {
  const [workers, first] = await Promise.all([
    get<z.output<typeof Status>>("/status"),
    get<Page<SessionSummary, string>>("/sessions?limit=30"),
  ]);
  const oldest = first.next === null ? "" : (first.items.at(-1)?.updatedAt ?? "");
  const older = sessions.value?.items.filter(({ updatedAt }) => updatedAt <= oldest) ?? [];
  const items = merge(first.items, older);
  status.value = workers;
  sessions.value = { items, next: items.length > first.items.length ? (sessions.value?.next ?? null) : first.next };
}

export async function loadMoreSessions(): Promise<void> {
  const page = await get<Page<SessionSummary, string>>(path`/sessions?after=${sessions.value?.next ?? ""}`);
  sessions.value = { items: merge(sessions.value?.items ?? [], page.items), next: page.next };
}

/** Shows a change at once, ahead of the next poll. Without `summary`, the session is gone. */
export function updateListed(id: string, summary?: SessionSummary): void {
  const page = sessions.peek();
  if (!page) return;
  const items = [...(summary ? [summary] : []), ...page.items.filter((item) => item.id !== id)];
  sessions.value = { ...page, items: items.sort((a, b) => b.updatedAt.localeCompare(a.updatedAt)) };
}

export async function pollOverview(): Promise<never> {
  for (; ; await pause(POLL_MS)) {
    if (isSignedOut.value || (document.hidden && status.value)) continue;
    overviewFailure.value = await refreshOverview().then(() => undefined, messageOf);
  }
}
