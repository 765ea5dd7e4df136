// Scenarios around one tool: a custom loop that waits in `ask`, a delegate that runs a tool loop, and background calls.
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

/** A delegate and an external call in the background, with every option that takes a shorter way. */
export const errands: CrashTestOptions = {
  ...notes,
  app: new URL("./errands-app.js", import.meta.url),
  model({ userText, step, messages }) {
    if (userText === "Study the tides.") return step === 0 ? calls("look_up", { topic: "ebb" }) : "They turn.";
    if (messages.length === 1)
      return calls(["researcher", { task: "Study the tides." }], ["order", { topic: "flood" }]);
    return `${messages.filter(({ content }) => String(content).includes("has ended")).length} results`;
  },
  async scenario({ client, id }) {
    const session = await client.startSession("lead", id);
    await session.send("What about tides?");
    for await (const event of session.events()) {
      // Once `run` has begun, so that the completion overtakes one that is cut off.
      const work = event.type === "delegate.progressed" ? event.event : undefined;
      if (work?.type === "tool.started" && work.tool === "order") {
        const [call] = (await session.info()).pendingCalls;
        if (call) await client.completeCall(call.id, { result: "It has come." });
      }
      if (event.type === "turn.finished" && event.response === "2 results") return;
    }
  },
};
