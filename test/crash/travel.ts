// An edit that takes back two bookings, one of them a delegate's, and a mail that cannot be undone.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type CrashTestOptions, calls } from "everloop/testing";

export function rewinding(world: string): CrashTestOptions {
  return {
    app: new URL("./travel-app.js", import.meta.url),
    env: { TRAVEL_WORLD: world },
    setUp: (tx) => tx.execute`CREATE TABLE refunds (user_id TEXT, reference TEXT, place INTEGER)`,
    model({ userText, step, messages }) {
      if (userText === "Stay home")
        return JSON.stringify(messages).includes("- mail {}") ? "The mail stands." : "Fine.";
      const plan = userText === "Hire a car" ? [calls("book", { item: "car" })] : TRIP;
      return plan[step] ?? "Done.";
    },
    async scenario({ client, id, query }) {
      const session = await client.startSession("travel", id);
      await session.processMessage("Plan a trip", { id: "trip" });
      const edited = await session.edit("trip", "Stay home");

      assert.equal((await edited.result()).response, "The mail stands.");
      const refunds = await query<{
        reference: string;
      }>`SELECT reference FROM refunds WHERE user_id = ${id} ORDER BY place`;
      assert.deepEqual(
        refunds.map(({ reference }) => reference),
        ["R-car", "R-hotel"],
      );
      const { acted } = await session.rewind("trip");
      assert.deepEqual(
        acted.map(({ tool, compensated }) => `${tool} ${compensated}`),
        ["book true", "mail false", "book true"],
      );
    },
    effects: ({ id }) =>
      readdirSync(world)
        .filter((name) => name.startsWith(`${id}.`))
        .map((name) => readFileSync(join(world, name), "utf8")),
  };
}

const TRIP = [calls("book", { item: "hotel" }), calls("mail", {}), calls("agent", { task: "Hire a car" })];
