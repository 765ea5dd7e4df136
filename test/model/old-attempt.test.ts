import { says } from "everloop/testing";
import { expect, test } from "vitest";
import { collect, eventOf, gate, startKillableApp, streamedText } from "../support/app.js";

test("a reader ends with exactly the stored text, although an old attempt goes on writing", async () => {
  const [oldGoesOn, newGoesOn] = [gate(), gate()];
  const app = await startKillableApp({
    module: new URL("./plain-assistant.ts", import.meta.url),
    model: [
      says(["Old", oldGoesOn, ...Array(20).fill(" stale")], { chunkDelayMs: 10 }),
      says(["New", newGoesOn, " reply."]),
    ],
  });
  const turn = await (await app.session()).send("Hi");
  const read = collect(turn.events());
  await eventOf(turn, "text.delta");

  app.worker.signal("SIGSTOP");
  await app.newWorker().start();
  await eventOf(turn, "text.delta", ({ text }) => text === "New");
  app.worker.signal("SIGCONT");
  oldGoesOn.open();
  await app.model.requests[0].closed;
  newGoesOn.open();

  expect((await turn.result()).response).toBe("New reply.");
  const events = await read;
  expect(streamedText(events)).toBe("New reply.");
  expect(JSON.stringify(events)).not.toContain("stale");
});
