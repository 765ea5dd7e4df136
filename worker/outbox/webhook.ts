// Requests in the format of https://www.standardwebhooks.com.
import { createHmac } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { fetchOptionsFor } from "../../conversation/proxy.js";
import { messageOf } from "../../protocol/errors.js";
import type { OutboxEvent } from "../../protocol/outbox.js";
import type { WebhookSettings } from "./options.js";
import { DeliveryError, type Subscriber } from "./subscriber.js";

function requestFor(event: OutboxEvent, { url, keys }: WebhookSettings): RequestInit {
  const body = JSON.stringify({ type: event.type, timestamp: event.at, data: event });
  // The attempt's time, since receivers refuse a request that is minutes old.
  const timestamp = Math.floor(Date.now() / 1000);
  const sign = (key: Buffer): string =>
    `v1,${createHmac("sha256", key).update(`${event.id}.${timestamp}.${body}`).digest("base64")}`;
  const login = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
  return {
    method: "POST",
    body,
    redirect: "manual",
    headers: {
      "content-type": "application/json",
      "user-agent": "Everloop",
      "webhook-id": event.id,
      "webhook-timestamp": `${timestamp}`,
      "webhook-signature": keys.map(sign).join(" "),
      ...((url.username || url.password) && { authorization: `Basic ${login}` }),
    },
  };
}

/** Only the status is told. A body or a Location header may repeat the address, and its secrets. */
function refusal({ status, headers }: Response): DeliveryError {
  const remedy = status >= 300 && status < 400 ? " Redirects are not followed: set url to the final address." : "";
  const asked = headers.get("retry-after") ?? "";
  const retryAfterMs = Number(asked) * 1000 || Date.parse(asked) - Date.now() || 0;
  return new DeliveryError(`The receiver answered ${status}.${remedy}`, retryAfterMs);
}

export function webhookSubscriber(webhook: WebhookSettings, timeoutMs: number): Subscriber {
  const { name, types, url } = webhook;
  return {
    name,
    types,
    async send(event, { signal }): Promise<void> {
      const request = { ...requestFor(event, webhook), ...(await fetchOptionsFor(timeoutMs)), signal };
      const response = await fetch(`${url.origin}${url.pathname}${url.search}`, request).catch((error: Error) => {
        const cause = error.cause as NodeJS.ErrnoException | undefined;
        throw new DeliveryError(`The receiver could not be reached: ${cause?.code ?? messageOf(cause ?? error)}.`);
      });
      // The status is the answer, however long the body is and however it ends.
      await response.body?.cancel().catch(() => {});
      if (!response.ok) throw refusal(response);
    },
  };
}
