import { createApp } from "everloop/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../protocol/limits.js";
import { Throttle } from "../../server/throttle.js";
import { startApp } from "../support/app.js";
import { callerOf, listen } from "./support.js";

test("a caller past their rate gets 429 and when to come back, while others are served", async () => {
  const app = await startApp();
  const authorize = (request) => {
    const name = request.headers.get("authorization").slice(7);
    return name === "operator" || { userId: name };
  };
  const url = await listen(createApp(app.client, { authorize, requestsPerMinute: { user: 2 } }));
  const ask = (name: string) => callerOf(url, name).send("GET", "/sessions");

  const answers = [];
  for (const name of ["eve", "eve", "eve", "ann", "operator", "operator", "operator"]) answers.push(await ask(name));

  expect(answers.map(({ status }) => status)).toEqual([200, 200, 429, 200, 200, 200, 200]);
  expect(Number(answers[2].headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await answers[2].json()).error.code).toBe("TOO_MANY_REQUESTS");
});

test("an allowance comes back evenly, and a stream counts as open until it ends or its reader leaves", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const throttle = new Throttle({ user: 60, operator: 60 });
  for (let count = 0; count < 60; count++) throttle.count("eve");
  vi.advanceTimersByTime(1000);
  throttle.count("eve");
  expect(() => throttle.count("eve")).toThrow("Try again in 1 s");

  const headers = { "content-type": "text/event-stream" };
  const open = (userId = "eve") =>
    throttle.whileOpen(userId, new Request("http://localhost"), async () => new Response(":\n\n", { headers }));
  const streams = await Promise.all(Array.from({ length: LIMITS.openRequests }, () => open()));
  await expect(open()).rejects.toMatchObject({ code: "TOO_MANY_REQUESTS" });
  await open("ann");
  await streams[0].text();
  await streams[1].body.cancel();
  await Promise.all([open(), open()]);
  await expect(open()).rejects.toMatchObject({ code: "TOO_MANY_REQUESTS" });
});
