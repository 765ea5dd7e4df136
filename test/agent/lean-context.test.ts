import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { startApp, tool, uniqueId } from "../support/app.js";

const STEPS = 30;
const textOf = (page) => `Page ${page}. ${"Some words of no weight. ".repeat(70)}The code is ${page * 7}.`;
const fetchPage = tool("fetch_page", ({ page }) => textOf(page), { input: z.object({ page: z.int() }) });
const rules = tool("rules", () => textOf(1000), { keepResult: true });
const assistant = { tools: [fetchPage, rules], contextTokens: 10_000, maxSteps: 50, stepsPerActivity: 50 };

function reader() {
  let page = -1;
  return ({ userText, toolResults }) => {
    if (userText !== "Read") return "Hello.";
    if (++page === 0) return calls("rules");
    if (page <= STEPS) return calls("fetch_page", { page });
    const id = /read_result with id (\d+)/.exec(toolResults.join())?.[1];
    return page === STEPS + 1 && id ? calls("read_result", { id }) : toolResults.at(-1);
  };
}

test("old results become stubs in a few batches, can be opened, and are the same after a fork or a rewind", async () => {
  const app = await startApp({ model: reader(), assistant });
  const session = await app.session();
  const { response } = await session.processMessage("Read");

  const { requests, backgroundRequests } = app.model;
  const breaks = requests.filter(({ messages }, index) =>
    requests[index - 1]?.messages.some((earlier, at) => earlier.content !== messages[at].content),
  );
  expect(backgroundRequests).toEqual([]);
  expect(breaks.length).toBeGreaterThan(0);
  expect(breaks.length).toBeLessThanOrEqual(STEPS / 4);
  expect(response).toContain(textOf(1));
  for (const [page, { toolResults }] of requests.slice(1, STEPS + 2).entries()) {
    expect([toolResults[0], toolResults.at(-1)]).toEqual([textOf(1000), textOf(page || 1000)]);
  }
  expect(requests.at(-1).toolResults[1]).toMatch(
    /^Page 1\. .{100,120}\n\[The rest of this result of fetch_page is left out/,
  );
  expect((await session.getHistory())[4].content).toBe(textOf(1));

  const fork = await session.fork(uniqueId());
  await session.processMessage("Long. ".repeat(1200), { id: "dropped" });
  await session.rewind("dropped");
  for (const one of [session, fork]) await one.processMessage("Hi", { id: "hi" });
  expect(requests.at(-1).messages).toEqual(requests.at(-2).messages);
  expect((await session.turn("hi").request(0)).messages).toEqual(requests.at(-1).messages);
});

test("with leanContext off, results stay whole until they are summarised", async () => {
  const app = await startApp({ model: reader(), assistant: { ...assistant, leanContext: false } });
  await (await app.session()).processMessage("Read");

  expect(app.model.backgroundRequests).not.toEqual([]);
  expect(JSON.stringify(app.model.requests)).not.toContain("read_result");
});
