// Plain JavaScript, because hundreds of workers load it, and TypeScript would cost each a second.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAssistant, defineTool } from "everloop";
import { z } from "zod";

/** The outside world is a folder of files, each named after its session. */
const world = (ctx, name) => join(process.env.SHOP_WORLD, `${ctx.sessionId}.${name}`);
const input = z.object({ item: z.string() });

const reserve = defineTool({
  name: "reserve",
  description: "Reserve an item, at a service that honours idempotency keys.",
  input,
  run({ item }, ctx) {
    writeFileSync(world(ctx, ctx.idempotencyKey), `reserved ${item}\n`);
    return "Reserved.";
  },
});

const recordOrder = defineTool({
  name: "record_order",
  description: "Write an order to the database.",
  input,
  run({ item }, ctx) {
    ctx.commit((tx) => tx.execute`INSERT INTO orders VALUES (${ctx.sessionId}, ${item})`);
    return "Recorded.";
  },
});

function charge({ item }, ctx) {
  appendFileSync(world(ctx, "charges"), `charged ${item}\n`);
  return "Charged.";
}

const chargeOnce = defineTool({
  name: "charge",
  description: "Charge the card, at a service that takes no idempotency key.",
  input,
  needsApproval: true,
  atMostOnce: true,
  run: charge,
  reconcile({ item }, ctx) {
    const charges = existsSync(world(ctx, "charges")) ? readFileSync(world(ctx, "charges"), "utf8") : "";
    return charges.includes(`charged ${item}\n`) ? "Charged." : undefined;
  },
});

const chargeCarelessly = defineTool({ name: "charge", description: "Charge the card.", input, run: charge });

const tools = [reserve, recordOrder, chargeOnce];
const shop = { name: "shop", model: "gpt-4o", contextTokens: 2000, tools };
const variants = {
  local: { tools: tools.map((tool) => defineTool({ ...tool, local: true })) },
  fused: { stepsPerActivity: 25 },
};

export default {
  assistants: [
    createAssistant({ ...shop, ...variants[process.env.SHOP_VARIANT] }),
    createAssistant({ name: "careless", model: "gpt-4o", memory: false, tools: [chargeCarelessly] }),
  ],
};
