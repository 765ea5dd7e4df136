// The shop's route for the payment provider's webhook. It needs no worker, no session id and no table of its own.
import type { Client } from "everloop/client";
import { verified } from "./http.js";

export async function onRefundPaid(request: Request, client: Client, secret: string): Promise<Response> {
  const paid = await verified<{ reference: string; cents: number }>(request, secret);
  if (!paid) return new Response("The signature is wrong.", { status: 401 });
  // Providers repeat their webhooks. The first stands, and a repeat is answered with `accepted: false`.
  return Response.json(
    await client.completeCall(paid.reference, { result: { paidCents: paid.cents } }, { by: "payments" }),
  );
}
