import { asTool, createAssistant } from "everloop";
import { calls, says } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { dump, runSql } from "../fixtures/releases/sql-text.js";
import { eventOf, startApp, tool } from "../support/app.js";
import { dialects } from "../support/database.js";

const usage = { promptTokens: 80, completionTokens: 20, cachedTokens: 50 };
const prices = { "gpt-4o": { input: 1000, cachedInput: 0, output: 1000 } };
const never = new Promise(() => {});

describe.each(dialects)("on %s", (dialect) => {
  test("the ledger counts turns, delegates, summaries and memory once each, and outlives an erased session", async () => {
    const {
      client,
      settings,
      session: start,
    } = await startApp({
      dialect,
      model: ({ userText, step }) =>
        userText === "Delegate" && step === 0 ? calls("scout", { task: "Look" }, { usage }) : says("Done.", { usage }),
      summary: says("Earlier.", { usage }),
      memory: says('{"operations":[]}', { usage }),
      assistants: (provider) => {
        const scout = createAssistant({ name: "scout", model: "gpt-4o", provider });
        const tools = [asTool(scout, { name: "scout", description: "Looks." })];
        return [
          createAssistant({
            name: "helper",
            model: "gpt-4o",
            provider,
            tools,
            contextTokens: 2000,
            budget: { prices },
            memory: { model: "small" },
          }),
        ];
      },
    });
    const [ada, nobody] = [await start({ userId: "ada", tenantId: "acme" }), await start()];
    await ada.processMessage("Delegate");
    await eventOf(ada, "memory.updated");
    await ada.fork(`${ada.id}-fork`);
    const between = new Date();
    await nobody.setHistory(
      Array.from({ length: 8 }, (_, index) => ({
        role: index % 2 ? "assistant" : "user",
        content: "word ".repeat(220),
      })),
    );
    await nobody.processMessage("A secret");
    await eventOf(nobody, "memory.updated");

    const one = {
      promptTokens: 80,
      completionTokens: 20,
      totalTokens: 100,
      cachedTokens: 50,
      cacheWriteTokens: 0,
      reasoningTokens: 0,
    };
    expect(
      await client.usage({ by: ["tenant", "user", "assistant", "purpose", "model"], until: between }),
    ).toMatchObject([
      { tenant: "acme", user: "ada", assistant: "helper", purpose: "memory", model: "small", ...one, cost: 0 },
      { assistant: "helper", purpose: "turn", model: "gpt-4o", totalTokens: 200, cost: 0.1 },
      { tenant: "acme", user: "ada", assistant: "scout", purpose: "turn", ...one, cost: 0.05 },
    ]);
    const later = await client.usage({ by: ["purpose"], since: between });
    expect(later.map(({ purpose }) => purpose)).toEqual(["memory", "summary", "turn"]);
    const info = await nobody.info();
    const [total] = await client.usage({ userId: nobody.id });
    expect(total?.totalTokens).toBe(info.usage.totalTokens + info.memoryUsage.totalTokens);
    const [day] = await client.usage({ by: ["day", "month"], tenantId: "acme" });
    expect(day).toMatchObject({ day: (await ada.info()).createdAt.slice(0, 10), month: day?.day.slice(0, 7) });
    expect(await client.usage({ tenantId: "nobody" })).toMatchObject([{ totalTokens: 0, cost: 0 }]);
    await expect(client.usage({ since: "16/05/2026" })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });

    await nobody.erase();
    expect(await client.usage({ by: ["user"] })).toMatchObject([
      { user: "ada", totalTokens: 400 },
      { user: null, ...total },
    ]);
    expect(await dump(dialect, settings.databaseUrl)).not.toMatch(new RegExp(`${nobody.id}|A secret`));
  });

  test("a tenant's limit holds when many sessions on two workers spend at once, and nobody is refused early", async () => {
    const {
      client,
      settings,
      startWorker,
      session: start,
    } = await startApp({
      dialect,
      model: () => says(["One ", "two"], { usage, chunkDelayMs: 20 }),
      assistant: { params: { max_tokens: 150 }, budget: { perTenant: { tokens: 500, period: "month" } } },
    });
    await startWorker();
    const sessions = await Promise.all(Array.from({ length: 12 }, () => start({ tenantId: "acme" })));
    const outcomeOf = async (tenantId?: string) => (await (await start({ tenantId })).processMessage("Hi")).outcome;

    const results = await Promise.all(sessions.map((session) => session.processMessage("Hi")));

    expect(results.map(({ outcome }) => outcome).sort()).toEqual([
      ...Array(7).fill("budget_exceeded"),
      ...Array(5).fill("completed"),
    ]);
    expect(await client.usage({ tenantId: "acme" })).toMatchObject([{ totalTokens: 500 }]);
    expect([await outcomeOf("globex"), await outcomeOf()]).toEqual(["completed", "completed"]);
    expect(await dump(dialect, settings.databaseUrl)).not.toContain("INSERT INTO everloop_reservations");

    const today = new Date().toISOString();
    const moveTo = (tenant: string, at: string) =>
      runSql(
        settings.databaseUrl,
        `UPDATE everloop_ledger SET at = '${at}', tenant_id = '${tenant}' WHERE tenant_id IN ('acme', 'early')`,
      );
    await moveTo("early", `${today.slice(0, 7)}-01T00:00:00.000+00:00`);
    expect(await outcomeOf("early")).toBe("budget_exceeded");
    await moveTo("past", "2020-01-31T23:59:59.999+00:00");
    expect(await outcomeOf("past")).toBe("completed");
  });
});

test("a user's limit holds across sessions, tools and memory, and neither cancelling nor erasing gets around it", async () => {
  let runs = 0;
  const {
    client,
    assistant,
    model,
    session: start,
  } = await startApp({
    model: ({ userText }) =>
      userText === "Stream" ? says(["word ".repeat(200), never]) : calls("work", {}, { usage }),
    assistant: { memory: true, tools: [tool("work", () => ++runs)], budget: { perUser: { cost: 0.1 }, prices } },
  });
  const userId = (await start()).id;
  const own = await client.startSession(assistant, userId);
  expect((await own.processMessage("Work")).outcome).toBe("budget_exceeded");
  expect([model.requests.length, runs]).toEqual([2, 1]);
  expect((await eventOf(own, "memory.failed")).error.code).toBe("BUDGET_EXCEEDED");
  await own.erase();
  expect((await (await start({ userId })).processMessage("Work")).outcome).toBe("budget_exceeded");
  expect([model.requests.length, model.backgroundRequests.length]).toEqual([2, 0]);

  const turn = await (await start({ userId: "bob" })).send("Stream");
  await eventOf(turn, "text.delta");
  await turn.cancel();
  expect((await (await start({ userId: "bob" })).processMessage("Work")).outcome).toBe("budget_exceeded");
  expect(model.requests).toHaveLength(3);

  const unpriced = { name: "a", model: "gpt-4o", memory: { model: "small" }, budget: { perUser: { cost: 1 }, prices } };
  expect(() => createAssistant(unpriced)).toThrow('no price for "small"');
});
