import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { SessionEvent, SqlTransaction, Turn } from "everloop";
import { type CrashRun, type CrashTestOptions, calls, type ScriptedRequest } from "everloop/testing";

export const LONG_STORY = "We walked along the river and talked about lamps. ".repeat(80);

function model({ userText, step }: ScriptedRequest) {
  const item = /^Buy the (\w+)/.exec(userText)?.[1];
  if (item && step === 0) {
    return calls(["reserve", { item }], ["record_order", { item }], ["charge", { item }], {
      text: "One moment please.",
    });
  }
  return `Done with: ${userText.slice(0, 20)}`;
}

export async function approvalOf(turn: Turn) {
  for await (const event of turn.events()) if (event.type === "approval.requested") return event.approval.id;
  return assert.fail("The turn ended without asking for approval.");
}

/** Parallel tools, an approval, a steer, a rollover in mid-turn, a compaction and memory updates. */
async function scenario({ client, id, rollOver }: CrashRun) {
  const session = await client.startSession("shop", id);
  const order = await session.send(`Buy the lamp. ${LONG_STORY}`);
  const approval = await approvalOf(order);
  const steer = await session.send("Wrap it as a gift.", { mode: "steer" });
  const thanks = await session.send(`Thank you. ${LONG_STORY}`);
  await rollOver(session);
  await session.approve(approval);

  assert.equal((await order.result()).response, "Done with: Wrap it as a gift.");
  assert.equal((await steer.result()).id, order.id);
  const types: SessionEvent["type"][] = [];
  for await (const { type } of thanks.events()) types.push(type);
  assert.ok(types.includes("context.compacted"), "The second turn made no summary.");
  assert.equal((await thanks.result()).response, "Done with: Thank you. We walked");
}

/** The shop, whose tools leave their effects in the folder `world`. Its variants have local tools, or 25 steps an activity. */
export function shop(world: string, variant: "plain" | "local" | "fused" = "plain") {
  return {
    app: new URL("./shop-app.js", import.meta.url),
    env: { SHOP_WORLD: world, SHOP_VARIANT: variant },
    setUp: (tx: SqlTransaction) => tx.execute`CREATE TABLE orders (session_id TEXT, item TEXT)`,
    model,
    scenario,
    async effects({ id, query }: Pick<CrashRun, "id" | "query">) {
      const files = readdirSync(world).filter((name) => name.startsWith(`${id}.`));
      const orders = await query<{ item: string }>`SELECT item FROM orders WHERE session_id = ${id}`;
      return [
        ...files.flatMap((name) => readFileSync(join(world, name), "utf8").match(/.+/g) ?? []),
        ...orders.map(({ item }) => `ordered ${item}`),
      ];
    },
  } satisfies CrashTestOptions;
}
