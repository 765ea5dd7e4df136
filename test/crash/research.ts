// Two scenarios around one tool: a custom loop that waits in `ask`, and a delegate that runs a tool loop.
import assert from "node:assert/strict";
import { type CrashTestOptions, calls } from "everloop/testing";

const notes = {
  setUp: (tx) => tx.execute`CREATE TABLE notes (user_id TEXT, topic TEXT)`,
  async effects({ id, query }) {
    return (await query<{ topic: string }>`SELECT topic FROM notes WHERE user_id = ${id}`).map(({ topic }) => topic);
  },
} satisfies Partial<CrashTestOptions>;

export const waitingLoop: CrashTestOptions = {
  ...notes,
  app: new URL("./planner-app.js", import.meta.url),
  model({ purpose, step, toolResults }) {
    if (purpose === "strategy") return calls("propose", { goal: "learn to sail" });
    return step === 0 ? calls("look_up", { topic: "sailing" }) : `Found: ${toolResults}`;
  },
  async scenario({ client, id }) {
    const session = await client.startSession("planner", id);
    assert.equal((await session.processMessage("I like the sea.")).response, "Shall I learn to sail?");
    assert.equal((await session.loopState())?.status, "waiting");
    assert.equal((await session.processMessage("Yes")).response, "Yes: Found: Notes on sailing.");
  },
};

export const delegation: CrashTestOptions = {
  ...notes,
  app: new URL("./team-app.js", import.meta.url),
  model({ userText, step, toolResults }) {
    if (userText === "Study the tides." && step < 2) return calls("look_up", { topic: ["ebb", "flood"][step] });
    return step === 0 ? calls("researcher", { task: "Study the tides." }) : `Found: ${toolResults.join(" ")}`;
  },
  async scenario({ client, id }) {
    const session = await client.startSession("lead", id);
    const { response } = await session.processMessage("What about tides?");
    assert.equal(response, "Found: Found: Notes on ebb. Notes on flood.");
  },
};
