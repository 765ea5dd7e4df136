import { setMaxListeners } from "node:events";
import { Client } from "../../client/client.js";
import type { Link } from "../../client/link.js";
import type { Database } from "../../prisma/database.js";
import { reportSubscribers } from "../../prisma/outbox/subscriptions.js";
import type { WorkerSettings } from "../options.js";
import type { Log } from "../telemetry/log.js";
import { Dispatcher } from "./dispatcher.js";
import type { Subscriber } from "./subscriber.js";
import { webhookSubscriber } from "./webhook.js";

/** All handlers are one subscriber, so that they hear a session's events in order. Another task queue is another program. */
function handlersSubscriber(link: Link, handlers: WorkerSettings["onEvent"]): Subscriber {
  const client = new Client(link);
  return {
    name: `onEvent:${link.settings.taskQueue}`,
    types: [...handlers.keys()],
    async send(event, attempt): Promise<void> {
      await handlers.get(event.type)?.(event, { ...attempt, client });
    },
  };
}

/** A worker's share of the outbox: it reports its subscribers, and delivers their events. */
export class Subscribers {
  private readonly db: Database;
  private readonly subscribers: Subscriber[];
  private readonly dispatchers = new Map<string, Dispatcher>();

  constructor(
    link: Link,
    private readonly settings: WorkerSettings,
  ) {
    const { onEvent, webhooks, outbox } = settings;
    this.db = link.db;
    this.subscribers = [
      ...(onEvent.size > 0 ? [handlersSubscriber(link, onEvent)] : []),
      ...webhooks.map((webhook) => webhookSubscriber(webhook, outbox.timeout)),
    ];
  }

  /** From the first report on, every process marks their events. */
  report(): Promise<void> {
    return reportSubscribers(this.db, this.subscribers);
  }

  start(log: Log, stopped: AbortSignal): void {
    const { db, dispatchers } = this;
    setMaxListeners(0, stopped);
    for (const subscriber of this.subscribers) {
      dispatchers.set(subscriber.name, new Dispatcher(subscriber, { ...this.settings.outbox, db, log, stopped }));
    }
    db.onMarked = (subscriber) => dispatchers.get(subscriber)?.wake();
  }

  async finish(): Promise<void> {
    await Promise.all([...this.dispatchers.values()].map((dispatcher) => dispatcher.finish()));
  }
}
