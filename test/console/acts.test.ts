// An act lands on what it names, and the list is the server's truth.
import { calls, says, stalls } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { openDatabase } from "../../dist/prisma/database.js";
import { insertSession } from "../../dist/prisma/store/sessions.js";
import { startServer } from "../server/support.js";
import { gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import {
  box,
  button,
  centerOf,
  chat,
  dialog,
  eventually,
  fromMenu,
  IN_CHROMIUM,
  inspector,
  lacksChromium,
  openPage,
  openSession,
  say,
  shown,
  takeAim,
  textsOn,
  useChromium,
} from "./support.js";

describe.skipIf(lacksChromium)(IN_CHROMIUM, () => {
  useChromium();

  test.for(dialects)(
    "on %s, each decision reaches only its own call and says who made it, and a fork has the result",
    async (dialect) => {
      const ran: string[] = [];
      const refund = tool("refund", ({ order }) => `Refunded ${ran.push(order)}.`, {
        input: z.object({ order: z.string() }),
        needsApproval: true,
      });
      const order = (order: string): [string, object] => ["refund", { order }];
      const app = await startApp({
        dialect,
        model: [calls(order("A1"), order("A2"), order("A3"), order("A4")), says("Done.")],
        assistant: { tools: [refund] },
      });
      const session = await app.session();
      await session.send("Refund them all");
      const { consoleUrl } = await startServer(app.client);
      const page = await openPage(`${consoleUrl}&session=${session.id}`, { viewport: { width: 1280, height: 1200 } });
      const card = (order: string) => page.locator(".approval").filter({ hasText: `"${order}"` });
      await page.getByTitle("Your name").click();
      await page.keyboard.type("Kim\n");
      await eventually(() => button(page, "Approve").count()).toBe(4);
      const places = () =>
        page.locator(".approval").evaluateAll((cards) => cards.map((one) => one.getBoundingClientRect().y));
      const before = await places();

      await takeAim(page);
      // The second click of a slow double-click.
      const aim = await centerOf(button(card("A4"), "Approve"));
      await page.mouse.click(...aim);
      await card("A4").getByText("by Kim").waitFor();
      await page.mouse.click(...aim);
      const { pendingApprovals } = await session.state();
      const elsewhere = pendingApprovals.find(({ input }) => JSON.stringify(input).includes("A3"));
      await session.deny(elsewhere?.id ?? "", "Paid already", { by: "Lee" });
      await card("A3").getByText("by Lee").waitFor();
      expect(await places()).toEqual(before);

      await card("A2").getByLabel("Reason for denying").fill("Too late");
      await page.keyboard.press("Enter");
      await card("A2").getByText("Denied").waitFor();
      await page.keyboard.press("Escape");

      await page.getByRole("link", { name: "Inbox 1" }).click();
      await button(card("A1"), "Edit input").click();
      await dialog(page).getByRole("textbox").fill('{ "order": 7 }');
      await button(page, "Approve with this input").click();
      await dialog(page).getByText("does not fit").waitFor();
      await dialog(page).getByRole("textbox").fill('{ "order": "B1" }');
      await button(page, "Approve with this input").click();
      await card("A1").getByText("by Kim · with another input").waitFor();
      await button(page, "Decided").click();
      await card("A3").getByText("Paid already").waitFor();
      const oldestFirst = await app.client.listApprovals();
      expect(await app.client.listApprovals({ order: "newest", after: oldestFirst[2] })).toEqual(
        oldestFirst.slice(0, 2).reverse(),
      );

      await card("A3").getByRole("link", { name: session.id }).click();
      await shown(page, "Done.");
      expect(ran).toEqual(["A4", "B1"]);
      const rows = () => chat(page).locator(".call summary").allTextContents();
      await eventually(rows).toEqual(["refundB1", "refundA2denied", "refundA3denied", "refundA4"]);
      await inspector(page).getByText("refund (A3): denied by Lee. Paid already").waitFor();

      await button(page, "Fork from here").click();
      await page.getByLabel("New session id").fill(session.id);
      await page.keyboard.press("Enter");
      await dialog(page).getByText("That id is taken").waitFor();
      await page.getByLabel("New session id").fill(`${session.id}-copy`);
      await page.keyboard.press("Enter");
      await page.getByRole("heading", { name: `${session.id}-copy` }).waitFor();
      await eventually(() => textsOn(page)).toEqual(["Refund them all", "Done."]);
    },
  );

  test("Stop and Escape end only the turn that was running, and a mode holds for one message", async () => {
    const app = await startApp({ model: ({ userText }) => stalls(`About ${userText}`) });
    const session = await app.session();
    const { consoleUrl } = await startServer(app.client);
    const page = await openPage(`${consoleUrl}&session=${session.id}`);
    for (const text of ["one", "two", "three", "four"]) await say(page, text);
    await shown(page, "About one");

    await page.keyboard.down("Escape");
    await shown(page, "About two");
    await page.keyboard.down("Escape");
    await page.keyboard.up("Escape");
    expect(await button(page, "Stop").getAttribute("title")).toBe("Stop the answer to “two”");

    // With the page's clock held, the next turn takes the button's place within a double-click on any machine.
    await page.evaluate(() => {
      const now = performance.now();
      performance.now = () => now;
    });
    await takeAim(page);
    const aim = await centerOf(button(page, "Stop"));
    await page.mouse.click(...aim);
    await shown(page, "About three");
    await page.mouse.click(...aim);
    await page.getByText("that click did nothing").waitFor();

    await button(chat(page), "Cancel").press("Enter");
    await shown(page, "Cancelled. The assistant never saw this.");
    await page.getByLabel("While a turn runs").selectOption("interrupt");
    await say(page, "five");
    await shown(page, "About five");
    await say(page, "six");
    await shown(page, "Queued");
    expect((await session.turns()).map(({ message, status, mode }) => `${message} ${mode} ${status}`)).toEqual([
      "one queue finished",
      "two queue finished",
      "three queue finished",
      "four queue finished",
      "five interrupt running",
      "six queue queued",
    ]);
    expect(await chat(page).innerText()).not.toContain("0 tokens");
  });

  test.for(dialects)("on %s, the list is searched on the server and is true after an absence", async (dialect) => {
    const app = await startApp({
      dialect,
      model: () => calls("ask"),
      assistant: { tools: [tool("ask", () => "", { needsApproval: true })] },
    });
    const [old, erased, prefix] = [await app.session({ title: "Lost luggage" }), await app.session(), uniqueId("trip")];
    const db = await openDatabase(app.settings.databaseUrl);
    await db.write(async (queries) => {
      for (let n = 1; n <= 300; n++) {
        const id = `${prefix}-${n}`;
        await insertSession({ queries, dialect, sessionId: id }, { id, assistant: "helper", userId: "ann" });
      }
    });
    await db.close();
    const { consoleUrl, get } = await startServer(app.client);
    const page = await openPage(consoleUrl);
    const listed = () => page.locator(".listed").evaluateAll((rows) => rows.map((row) => row.getAttribute("title")));
    const search = page.getByLabel("Find a session");

    await search.fill(`${prefix}-3`);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: `${prefix}-3`, exact: true }).waitFor();
    await search.fill("LUGGAGE");
    await eventually(listed).toEqual([old.id]);
    await search.fill("session-");
    await eventually(listed).toHaveLength(2);

    await page.context().setOffline(true);
    await erased.erase();
    await old.send("Hi");
    await eventually(async () => (await old.info()).status).toBe("waiting");
    await page.context().setOffline(false);
    await eventually(listed).toEqual([old.id]);
    await page.locator(".listed").getByText("waiting").waitFor();
    await search.fill("");
    const first = await get("/sessions?limit=30");
    await button(page, "Next").click();
    const second = await get(`/sessions?limit=30&after=${first.next}`);
    await eventually(listed).toEqual(second.items.map(({ id }: { id: string }) => id));
    await page.getByLabel("Show sessions").selectOption("Waiting");
    await eventually(listed).toEqual([old.id]);
    await old.pause();
    await page.getByLabel("Show sessions").selectOption("With a person");
    await page.locator(".listed").getByText("with a person").waitFor();
    expect(await listed()).toEqual([old.id]);

    await button(page, "New session").click();
    await page.getByLabel("Session id").fill(old.id);
    await page.keyboard.press("Enter");
    await dialog(page).getByText("That id is taken").waitFor();
    await button(page, "Cancel").click();

    const late = uniqueId();
    await openSession(page, late);
    await page.getByText("There is no such session. It may have been erased.").waitFor();
    await app.client.startSession("helper", late);
    await box(page).waitFor();

    const erasing = gate();
    await page.route(`**/sessions/${late}`, async (route) => {
      if (route.request().method() === "DELETE") await erasing;
      await route.continue();
    });
    await fromMenu(page, "Erase the session");
    await button(page, "Erase").click();
    await page.keyboard.press("Escape");
    await page.keyboard.press("Escape");
    expect(await button(page, "Cancel").isDisabled()).toBe(true);
    erasing.open();
    await button(page, "Start a session").waitFor();
  });
});
