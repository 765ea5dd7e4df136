import type { BacklogOptions, DeliveryFilter } from "../../client/index.js";
import { EverloopError } from "../../protocol/errors.js";
import { withClient } from "../connection.js";
import type { GlobalOptions } from "../options.js";
import { note, print, printJson, printTable } from "../terminal.js";

interface OutboxOptions extends GlobalOptions, Pick<DeliveryFilter, "status">, Pick<BacklogOptions, "limit" | "after"> {
  session?: string;
  yes?: boolean;
}

const events = (count: number): string => (count === 1 ? "1 event" : `${count} events`);

function filterOf({ session: sessionId, status }: OutboxOptions): DeliveryFilter {
  return { sessionId, status };
}

function requireYes({ yes }: OutboxOptions): void {
  if (yes) return;
  throw new EverloopError("INVALID_ARGUMENT", "Nothing was discarded. It cannot be undone: confirm it with --yes.");
}

export function subscribers(options: OutboxOptions): Promise<void> {
  return withClient(options, async ({ outbox }) => {
    const all = await outbox.subscribers();
    if (options.json) return printJson(all);
    if (all.length === 0) return note("No subscribers. Start a worker with onEvent or webhooks.");
    printTable([
      ["SUBSCRIBER", "PENDING", "FAILED", "NO WORKER FOR"],
      ...all.map(({ name, pending, failed, events, missing }) => [
        name,
        `${pending}`,
        `${failed}`,
        missing.length === events.length ? "any of its types" : missing.join(", "),
      ]),
    ]);
  });
}

export function backlog(subscriber: string, options: OutboxOptions): Promise<void> {
  return withClient(options, async ({ outbox }) => {
    const { limit, after } = options;
    const page = await outbox.backlog(subscriber, { ...filterOf(options), limit, after });
    if (options.json) return printJson(page);
    if (page.length === 0) return note("No events.");
    printTable([
      ["EVENT", "TYPE", "SESSION", "STATUS", "FAILURES", "ERROR"],
      ...page.map((row) => [row.id, row.type, row.sessionId, row.status, `${row.failures}`, row.error ?? ""]),
    ]);
    if (page.length === limit) note("There may be more. Pass the last event as --after.");
  });
}

export function resend(subscriber: string, id: string | undefined, options: OutboxOptions): Promise<void> {
  return withClient(options, async ({ outbox }) => {
    print(`${events(await outbox.resend(subscriber, { ...filterOf(options), id }))} will be sent again.`);
  });
}

export async function discard(subscriber: string, id: string | undefined, options: OutboxOptions): Promise<void> {
  if (id === undefined) requireYes(options);
  await withClient(options, async ({ outbox }) => {
    print(`Discarded ${events(await outbox.discard(subscriber, { ...filterOf(options), id }))}.`);
  });
}

export async function unsubscribe(subscriber: string, options: OutboxOptions): Promise<void> {
  requireYes(options);
  await withClient(options, async ({ outbox }) => {
    print(`Unsubscribed, and discarded ${events(await outbox.unsubscribe(subscriber))}.`);
  });
}
