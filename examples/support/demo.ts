import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type OutboxEvent, startEverloop } from "everloop";
import { listen, newSigningSecret, verified } from "./http.js";
import { startPayments } from "./payments.js";
import { playStory } from "./story.js";

export { script } from "./script.js";

export async function play(taskQueue: string): Promise<void> {
  console.log("The payment provider and the CRM are stand-ins on loopback.\n");
  await using payments = await startPayments();
  const secret = newSigningSecret();
  // By id, since an event may come twice.
  const heard = new Map<string, string>();
  await using crm = await listen(async (request) => {
    const event = (await verified<{ data: OutboxEvent }>(request, secret))?.data;
    if (event) heard.set(event.id, event.type);
    return new Response(null, { status: event ? 204 : 401 });
  });
  Object.assign(process.env, { PAYMENTS_URL: payments.url, CRM_URL: crm.url, CRM_SECRET: secret });

  const { default: options } = await import("./app.js");
  // A database of its own. In yours, the CRM would stay subscribed to all your sessions.
  const folder = mkdtempSync(join(tmpdir(), "everloop-support-"));
  try {
    await using app = await startEverloop({
      ...options,
      taskQueue,
      databaseUrl: `file:${join(folder, "everloop.db")}`,
    });
    await playStory(app, payments, `customer-${randomBytes(4).toString("hex")}`, console.log);
  } finally {
    rmSync(folder, { recursive: true });
  }
  console.log(`\nThe CRM got ${heard.size} signed events: ${[...new Set(heard.values())].join(", ")}.`);
}
