// A day at a support desk. With EVERLOOP_TEST_SCREENSHOTS set to a folder, it leaves a picture of each screen there.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createAssistant } from "everloop";
import { calls, type ScriptedRequest, says } from "everloop/testing";
import { Hono } from "hono";
import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { openDatabase } from "../../dist/prisma/database.js";
import { recordExpense } from "../../dist/prisma/ledger/entries.js";
import { findSession } from "../../dist/prisma/store/sessions.js";
import { listen, startServer } from "../server/support.js";
import { eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import {
  box,
  button,
  chat,
  comeBack,
  dialog,
  eventually,
  faultsOf,
  fromMenu,
  IN_CHROMIUM,
  inspector,
  lacksChromium,
  openPage,
  openSession,
  PHONE,
  say,
  shown,
  textsOn,
  useChromium,
} from "./support.js";

const REPLY =
  "Order **A-1042** left Leipzig on Monday, and the carrier has lost it.\n\n- A replacement is reserved, and can ship today.\n- Or I can refund the **€89.00** to your card.\n\nWhich would you like?";
const SOURCES = [
  { url: "https://help.example.com/lost-parcels", title: "When a parcel is lost" },
  { url: "https://help.example.com/refunds", title: "Refunds" },
];

function script({ userText, step }: ScriptedRequest) {
  const order = /[A-Z]-\d+/.exec(userText)?.[0];
  if (userText.startsWith("Refund"))
    return step === 0 ? calls("refund", { order, cents: 8900 }) : says("That is settled.");
  if (userText.startsWith("Audit")) return step === 0 ? calls(["audit"], ["sign"]) : says("It is signed.");
  if (!userText.startsWith("Where")) return says(`You said: ${userText}`);
  if (step === 0)
    return calls(["track_parcel", { order }], ["reserve_stock", { item: "Desk lamp" }], ["notify_carrier", { order }]);
  return says(REPLY, { search: { query: "lost parcel", sources: SOURCES } });
}

async function startDesk() {
  const [released, hook]: [string[], { isUp: boolean }] = [[], { isUp: false }];
  const receiver = await listen(new Hono().post("*", (c) => c.body(null, hook.isUp ? 204 : 503)));
  const input = z.object({ order: z.string() });
  const never = gate<string>();
  const tools = [
    tool("track_parcel", () => "Lost in Leipzig.", { input, sideEffects: false }),
    tool("reserve_stock", () => "Reserved.", {
      input: z.object({ item: z.string() }),
      compensate: ({ item }) => void released.push(item),
    }),
    tool("notify_carrier", () => "Sent.", { input }),
    tool("refund", () => "Refunded.", { input: input.extend({ cents: z.int() }), approver: "operator" }),
    tool("audit", () => never, { background: true }),
    tool("sign", undefined, { external: true }),
  ];
  const app = await startApp({
    model: script,
    assistants: (provider) => {
      const common = {
        model: "gpt-6-luna",
        provider,
        memory: false,
        systemMessage: "You help the customers of a lamp shop.",
      } as const;
      return [createAssistant({ ...common, name: "support", tools }), createAssistant({ ...common, name: "billing" })];
    },
    everloop: {
      webhooks: [
        { name: "crm", url: receiver, secret: `whsec_${btoa("0123456789abcdef")}`, events: ["approval.requested"] },
      ],
      outbox: { retry: { maxAttempts: 1 } },
    },
  });
  const start = (userId: string, title: string) =>
    app.client.startSession("support", uniqueId("chat"), { userId, title, tenantId: "acme" });
  return { ...app, ...(await startServer(app.client)), start, released, hook };
}

/** Four weeks of sample usage. Half of its input came from the cache. */
async function fillLedger(databaseUrl: string, sessionId: string) {
  const db = await openDatabase(databaseUrl);
  await db.write(async (queries) => {
    const stored = (await findSession({ queries, dialect: db.dialect, sessionId })) ?? expect.unreachable();
    for (let day = 0; day < 28; day++) {
      for (const [index, tenantId] of ["acme", "globex", "initech"].entries()) {
        const size = (3 - index) * (40 - day + ((day * 5) % 7) * 4) * 1000;
        const usage = {
          promptTokens: 8 * size,
          cachedTokens: 4 * size,
          completionTokens: size,
          totalTokens: 9 * size,
          cost: size / 1e5,
        };
        const [assistant, model] = index === 1 ? ["billing", "gpt-4o"] : ["support", "gpt-6-luna"];
        const now = new Date(Date.now() - day * 86_400_000);
        await recordExpense(
          { queries, session: { ...stored, tenantId }, now },
          { assistant, model, purpose: "turn", usage },
        );
      }
    }
  });
  await db.close();
}

describe.skipIf(lacksChromium)(IN_CHROMIUM, () => {
  useChromium();

  test("an operator edits, regenerates, rates, takes over, and minds files, calls, schedules and webhooks", async () => {
    const desk = await startDesk();
    const session = await desk.start("ann", "A lost lamp");
    await session.processMessage({
      text: "Where is A-1042?",
      files: [{ name: "receipt.txt", data: Buffer.from("89") }],
    });
    const page = await openPage(`${desk.consoleUrl}&session=${session.id}`);
    const screen = (name: string) => page.getByRole("navigation").getByRole("link", { name }).click();
    expect(await chat(page).getByRole("link", { name: "Refunds" }).getAttribute("href")).toBe(SOURCES[1]?.url);

    await button(page, "Edit the message").click();
    await eventually(() => dialog(page).locator(".effects li").allTextContents()).toEqual(
      expect.arrayContaining(["notify_carrier A-1042cannot be undone", "reserve_stock Desk lampwill be undone"]),
    );
    await dialog(page).getByRole("textbox").fill("Never mind");
    await session.processMessage("Meanwhile");
    await button(dialog(page), "Send").click();
    await dialog(page).getByText("this turn and 1 later one").waitFor();
    expect(desk.released).toEqual([]);
    await button(dialog(page), "Send").click();
    await eventually(() => textsOn(page)).toEqual([
      expect.stringMatching(/receipt.txt\s+Never mind/),
      expect.stringContaining("You said: Never mind"),
    ]);
    expect(desk.released).toEqual(["Desk lamp"]);
    const edited = (await session.info()).lastTurn?.id ?? "";
    await button(page, "Bad answer").click();
    await button(page, "Comment on this answer").click();
    await page.keyboard.type("Too curt");
    await button(page, "Save").click();
    await shown(page, "Too curt");
    expect((await session.turn(edited).info()).feedback).toMatchObject({ score: -1, comment: "Too curt" });
    await button(page, "Regenerate").click();
    await button(dialog(page), "Regenerate").click();
    await chat(page).getByText("Too curt").waitFor({ state: "detached" });
    await button(page, "Take back from here").click();
    await button(page, "Take back").click();
    await eventually(() => textsOn(page)).toEqual([]);

    await button(page, "Take over").click();
    await button(page, "Hand back").waitFor();
    await session.processMessage("Anyone there?");
    await screen("Inbox 1");
    await button(page, "Taken over 1").click();
    await page.getByRole("link", { name: "needs a reply" }).click();
    await say(page, "Yes, I am.");
    await shown(page, "From a person");
    expect((await session.historyPage({ limit: 1 }))[0]).toMatchObject({
      source: "person",
      message: { content: "Yes, I am." },
    });
    await button(page, "Hand back").click();
    await page.getByPlaceholder("Message support").waitFor();

    await say(page, "Audit it");
    await button(page, "Answer").click();
    await page.getByLabel("Content").fill('{ "signed": true }');
    await button(dialog(page), "Answer").click();
    await shown(page, "It is signed.");
    await page.getByTitle("Cancel audit").press("Enter");
    await chat(page).locator(".wait").waitFor({ state: "detached" });
    expect(await session.backgroundCalls()).toEqual([]);

    await button(page, "Files").click();
    const upload = (text: string) =>
      inspector(page)
        .locator("input")
        .setInputFiles({ name: "50% #1.md", mimeType: "text/markdown", buffer: Buffer.from(text) });
    await upload("One");
    await button(page, "Download 50% #1.md").waitFor();
    await upload("Two");
    await button(page, "Replace").click();
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download 50% #1.md").click()]);
    expect(await readFile(await download.path(), "utf8")).toBe("Two");
    await button(page, "Delete 50% #1.md").click();
    await button(page, "Delete").click();
    await button(page, "Download 50% #1.md").waitFor({ state: "detached" });

    await say(page, "Refund A-1");
    await button(page, "Deny").press("Enter");
    await shown(page, "That is settled.");
    await fromMenu(page, "Hand to another assistant");
    await dialog(page).getByRole("combobox").selectOption("billing");
    await button(page, "Hand over").click();
    await page.getByPlaceholder("Message billing").waitFor();

    await eventually(() => desk.client.outbox.backlog("crm", { status: "failed" })).toHaveLength(1);
    await screen("Webhooks");
    await page.getByText("1 failed").waitFor();
    desk.hook.isUp = true;
    await button(page, "Resend").press("Enter");
    await eventually(() => desk.client.outbox.backlog("crm")).toEqual([]);
    await comeBack(page);
    await page.getByText("nothing undelivered").waitFor();

    const id = uniqueId("digest");
    await screen("Schedules");
    await button(page, "New schedule").click();
    await page.keyboard.type(id);
    await page.getByLabel("When").fill("0 9 1 1 *");
    await dialog(page).getByLabel("Message").fill("Sum up");
    await button(page, "Save").click();
    await button(page, "Pause").press("Enter");
    await button(page, "Resume").waitFor();
    await button(page, "Run now").press("Enter");
    await page.getByText("Last run").waitFor();
    expect(await desk.client.getSchedule(id)).toMatchObject({ cron: "0 9 1 1 *", text: "Sum up", paused: true });

    // The form shows only a part of what a program may have set.
    await desk.client.updateSchedule(id, { metadata: { desk: "north" }, ttl: "1 day", userId: "ann" });
    await comeBack(page);
    await page.getByText("user ann").waitFor();
    await button(page, `Edit ${id}`).press("Enter");
    await dialog(page).getByLabel("Message").fill("Sum up briefly");
    await dialog(page).getByLabel("User").fill("");
    await button(page, "Save").press("Enter");
    await page.getByText("Sum up briefly").waitFor();
    await dialog(page).waitFor({ state: "hidden" });
    const { sessionId } = await desk.client.triggerSchedule(id);
    const run = await (await desk.client.getSession(sessionId)).info();
    expect(run).toMatchObject({ metadata: { desk: "north" }, ttl: 86_400_000, userId: sessionId });

    await button(page, `Delete ${id}`).click();
    await button(page, "Delete").click();
    await page.getByText("There are none yet.").waitFor();
  });

  test("every screen passes axe-core and fits, on a desktop and on a dark phone of 320 px", async () => {
    const desk = await startDesk();
    const [taken, waiting, other] = [
      await desk.start("cem", "Wants to speak to someone"),
      await desk.start("bea", "A cracked shade"),
      await desk.start("dov", "Charged twice"),
    ];
    await taken.pause({ by: "Kim" });
    await taken.processMessage("Can I speak to a person?");
    await taken.reply("Of course. This is Kim, how can I help?", { by: "Kim" });
    await taken.processMessage("My invoice has the wrong address.");
    await other.send("Refund C-77, please");
    await other.approve((await eventOf(other, "approval.requested")).approval.id, {
      by: "Kim",
      input: { order: "C-77", cents: 4450 },
    });
    await other.send("Refund C-78 too");
    await waiting.send("Refund B-2210, it arrived broken");
    await eventOf(waiting, "approval.requested");
    const session = await desk.start("ann", "A lost desk lamp");
    await session.memory.add("Ann lives in Graz, and is at home on Fridays");
    await session.files.write("claims/A-1042.md", "# Claim\n\nLost in Leipzig.");
    await session.processMessage({
      text: "Where is my order A-1042?",
      files: [{ name: "receipt.txt", data: Buffer.from("89") }],
    });
    const schedule = uniqueId("digest");
    await desk.client.schedule(schedule, {
      cron: "0 9 1 1 *",
      timeZone: "Europe/Vienna",
      assistant: "support",
      text: "Sum up the open claims.",
    });
    await fillLedger(desk.settings.databaseUrl, session.id);

    async function tour(page: Page, device: "desktop" | "phone") {
      async function check(name: string, proof: string | RegExp) {
        await page.getByText(proof).filter({ visible: true }).first().waitFor();
        const folder = process.env.EVERLOOP_TEST_SCREENSHOTS;
        if (folder) await page.screenshot({ path: join(folder, `${device}-${name}.png`) });
        expect.soft(await faultsOf(page), `${name} on a ${device}`).toEqual([]);
      }
      async function go(name: string) {
        if (device === "phone") await button(page, "Sessions").click();
        await page.getByRole("navigation").getByRole("link", { name }).click();
      }
      await check("welcome", "Sessions that survive crashes");
      await go("A lost desk lamp");
      await chat(page).getByLabel("Done").first().waitFor();
      await check("chat", "Which would you like?");
      if (device === "phone") {
        await button(page, "Sessions").click();
        await check("list", "A cracked shade");
        await page.getByRole("link", { name: "A lost desk lamp" }).click();
      }
      await button(page, "Edit the message").click();
      await check("edit", "will be undone");
      await button(page, "Cancel").click();
      await page.getByTitle("Show this turn's timeline").click();
      await inspector(page).getByText("gpt-6-luna").last().click();
      await check("timeline", "Show the request");
      await button(page, "Show the request").click();
      await check("request", "lamp shop");
      await button(page, "Close").click();
      await button(page, "Memory").click();
      await check("memory", "Ann lives in Graz");
      await button(page, "Files").click();
      await check("files", "claims/A-1042.md");
      await openSession(page, waiting.id);
      await box(page).fill("And the bulb?");
      await page.locator(".composer input").setInputFiles({
        name: "photo.png",
        mimeType: "image/png",
        buffer: await page.locator(".composer").screenshot(),
      });
      await check("approval", "photo.png");
      await openSession(page, taken.id);
      await button(page, "More").click();
      await check("taken-over", "Erase the session");
      await page.keyboard.press("Escape");
      await go("Inbox 3");
      await check("inbox", "C-78");
      await button(page, "Taken over 1").click();
      await check("inbox-taken-over", "needs a reply");
      await button(page, "Decided").click();
      await check("inbox-decided", "by Kim");
      await go("Usage");
      await page.getByRole("rowheader", { name: "gpt-4o" }).waitFor();
      await check("usage", "globex");
      expect(await page.getByRole("row", { name: "globex" }).getByRole("cell").allInnerTexts()).toEqual([
        "19.4M",
        "50%",
        "21.56",
      ]);
      await go("Schedules");
      await check("schedules", "Sum up the open claims.");
      await button(page, `Edit ${schedule}`).click();
      await check("schedule", "Time zone");
      await button(page, "Cancel").click();
      await go("Webhooks");
      await check("webhooks", "1 failure");
    }
    await tour(
      await openPage(desk.consoleUrl, { deviceScaleFactor: process.env.EVERLOOP_TEST_SCREENSHOTS ? 1.5 : 1 }),
      "desktop",
    );
    await tour(await openPage(desk.consoleUrl, { ...PHONE, colorScheme: "dark" }), "phone");
    await desk.client.unschedule(schedule);
  });
});
