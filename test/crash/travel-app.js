import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { asTool, createAssistant, defineTool } from "everloop";
import { z } from "zod";

/** A service that honours idempotency keys: one file for each. */
function record({ userId, idempotencyKey }, text) {
  writeFileSync(join(process.env.TRAVEL_WORLD, `${userId}.${idempotencyKey}`), text);
}

const book = defineTool({
  name: "book",
  description: "Book an item.",
  input: z.object({ item: z.string() }),
  run({ item }, ctx) {
    record(ctx, `booked ${item}`);
    return { reference: `R-${item}` };
  },
  compensate(_input, { reference }, ctx) {
    record(ctx, `cancelled ${reference}`);
    ctx.commit(
      (tx) =>
        tx.execute`INSERT INTO refunds SELECT ${ctx.userId}, ${reference}, COUNT(*) FROM refunds WHERE user_id = ${ctx.userId}`,
    );
  },
});

const mail = defineTool({ name: "mail", description: "Send the plan.", input: z.object({}), run: () => "Sent." });
const shared = { model: "gpt-4o", memory: false };
const agent = createAssistant({ name: "agent", ...shared, tools: [book] });

export default { assistants: [createAssistant({ name: "travel", ...shared, tools: [book, mail, asTool(agent)] })] };
