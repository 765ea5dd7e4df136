// Stands in for a payment provider: it takes refunds from signed-in customers, and later reports them by webhook.
import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { Webhook } from "standardwebhooks";
import { type Listening, listen, newSigningSecret } from "./http.js";

export const TOKEN_PREFIX = "sample_access_";

export interface Refund {
  customer: string;
  orderId: string;
  cents: number;
  reference: string;
}

export interface Payments extends Listening {
  /** Signs its webhooks. */
  secret: string;
  /** Gives a customer an access token. */
  signIn(customer: string): string;
  refundsOf(customer: string): Refund[];
  /** Resolves once the customer has one. */
  firstRefundOf(customer: string): Promise<Refund>;
  /** Sends the webhook which says that a refund is paid, and resolves to the answer. */
  report(refund: Refund, url: string): Promise<unknown>;
}

export async function startPayments(): Promise<Payments> {
  const secret = newSigningSecret();
  const customers = new Map<string | null, string>();
  const refunds = new Map<string | null, Refund>();
  const arrivals = new EventEmitter();
  const refundsOf = (customer: string): Refund[] => [...refunds.values()].filter((one) => one.customer === customer);

  const server = await listen(async (request) => {
    const customer = customers.get(request.headers.get("authorization"));
    if (!customer) return new Response(null, { status: 401 });
    const refund = { ...((await request.json()) as Refund), customer };
    refunds.set(request.headers.get("idempotency-key"), refund);
    arrivals.emit(customer, refund);
    return new Response(null, { status: 202 });
  });

  return {
    ...server,
    secret,
    refundsOf,
    signIn(customer) {
      const token = TOKEN_PREFIX + randomBytes(24).toString("base64url");
      customers.set(`Bearer ${token}`, customer);
      return token;
    },
    firstRefundOf: async (customer) => refundsOf(customer)[0] ?? (await once(arrivals, customer))[0],
    async report({ reference, cents }, url) {
      const [body, now] = [JSON.stringify({ reference, cents }), new Date()];
      const headers = {
        "webhook-id": reference,
        "webhook-timestamp": `${Math.floor(now.getTime() / 1000)}`,
        "webhook-signature": new Webhook(secret).sign(reference, now, body),
      };
      return (await fetch(url, { method: "POST", body, headers })).json();
    },
  };
}
