// Nothing that a person wrote is lost, nothing is left for the next one, and the page says only what is so.
import { asTool, createAssistant } from "everloop";
import { createApp } from "everloop/server";
import { calls, fails, says } from "everloop/testing";
import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { formatDuration } from "../../console/format.js";
import { refund } from "../server/refunds.js";
import { listen, startServer, TOKEN } from "../server/support.js";
import { eventOf, gate, startApp, tool } from "../support/app.js";
import {
  box,
  button,
  chat,
  comeBack,
  dialog,
  eventually,
  faultsOf,
  IN_CHROMIUM,
  inspector,
  lacksChromium,
  openPage,
  openSession,
  say,
  shown,
  storedIn,
  textsOn,
  useChromium,
} from "./support.js";

const attached = (page: Page) => page.locator(".composer .attached li").allInnerTexts();

function bring(page: Page, how: "paste" | "drop", name: string, type: string, bytes: Buffer) {
  return box(page).evaluate(
    (element, [how, name, type, base64]) => {
      const data = new DataTransfer();
      data.setData("text/plain", "Some text");
      data.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name, { type }));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      // Whether the browser may go on to do what it usually does.
      return element.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
    },
    [how, name, type, bytes.toString("base64")] as const,
  );
}

test("a duration keeps its seconds", () => {
  expect([59_990, 89_000, 91_000, 3_599_900].map(formatDuration)).toEqual([
    "1 min 0 s",
    "1 min 29 s",
    "1 min 31 s",
    "1 h 0 min",
  ]);
});

describe.skipIf(lacksChromium)(IN_CHROMIUM, () => {
  useChromium();

  test("drafts, files and unsent messages outlive a switch and a reload, but not an erasure or a sign-out", async () => {
    const app = await startApp();
    const [session, other] = [await app.session(), await app.session()];
    const { url, consoleUrl } = await startServer(app.client);
    const page = await openPage(`${consoleUrl}&session=${session.id}`);
    const image = await page.screenshot({ clip: { x: 0, y: 0, width: 20, height: 20 } });
    const png = (name: string, buffer: Buffer) => ({ name, mimeType: "image/png", buffer });

    await page
      .locator(".composer input[type=file]")
      .setInputFiles([png("a.png", image), png("empty.png", Buffer.of()), png("torn.png", image.subarray(0, 30))]);
    await page.getByText("empty.png is empty. torn.png is damaged, or is not an image.").waitFor();
    await box(page).evaluate((element) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(40 * 2 ** 20)], "huge.pdf"));
      element.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer }));
    });
    await page.getByText("huge.pdf is 40 MB, and a message takes 32 MB in all.").waitFor();
    expect(await bring(page, "paste", "b.png", "image/png", image)).toBe(true);
    expect(await bring(page, "drop", "notes.txt", "text/plain", Buffer.from("Window seat"))).toBe(false);
    await eventually(() => attached(page)).toEqual(["a.png", "b.png", "notes.txt"]);
    await page.keyboard.type("First");
    await openSession(page, other.id);
    expect([await box(page).inputValue(), await attached(page)]).toEqual(["", []]);
    await eventually(() => storedIn(page)).toContain("First");
    await page.reload();
    await openSession(page, session.id);
    await eventually(async () => [await box(page).inputValue(), await attached(page)]).toEqual([
      "First",
      ["a.png", "b.png", "notes.txt"],
    ]);

    const failing = gate();
    await page.route("**/messages", (route) => failing.then(() => route.abort()));
    await box(page).press("Enter");
    await say(page, "Second");
    await eventually(() => chat(page).getByText("Sending…").count()).toBe(2);
    await openSession(page, other.id);
    failing.open();
    await eventually(() => storedIn(page)).toMatch(/outgoing .*outgoing /);
    await page.reload();
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await openSession(page, session.id);
    await eventually(() => chat(page).getByText("Not sent.").count()).toBe(2);
    expect(await textsOn(page)).toEqual([expect.stringMatching(/notes.txt\s+First$/), "Second"]);
    await button(page, "Send again").first().press("Enter");
    await shown(page, "Hello.");
    expect((await session.getHistory())[0]?.content).toMatchObject([
      { text: "First" },
      { type: "image_url" },
      { type: "image_url" },
      { file: { filename: "notes.txt" } },
    ]);
    await button(chat(page), "Edit").click();
    await eventually(() => box(page).inputValue()).toBe("Second");

    await session.erase();
    await app.client.startSession("helper", session.id, { userId: "someone else" });
    await page.getByText("user someone else").waitFor();
    expect([await box(page).inputValue(), await textsOn(page)]).toEqual(["", []]);
    await eventually(() => storedIn(page)).not.toContain("Second");

    await box(page).fill("A private draft");
    await eventually(() => storedIn(page)).toContain("A private draft");
    await page.goto("about:blank");
    await page.goto(`${url}/console#token=an-old-token&session=${session.id}`);
    await eventually(() => box(page).inputValue()).toBe("A private draft");
    expect(await storedIn(page)).toContain("A private draft");
    await button(page, "Sign out").click();
    await page.getByLabel("Token").waitFor();
    expect(await faultsOf(page)).toEqual([]);
    expect([await storedIn(page), await page.title(), page.url()].join()).not.toMatch(
      new RegExp(`private|${TOKEN}|${session.id}`),
    );
  });

  test("an end user sees no operator's screen, and leaves nothing for the next user of the browser", async () => {
    const app = await startApp({
      model: [says("Hello, Ann."), calls("pay")],
      assistant: { tools: [tool("pay", () => "", { approver: "operator" })] },
    });
    const [anns, bobs] = [await app.session({ userId: "ann" }), await app.session({ userId: "bob" })];
    await anns.processMessage("Hi");
    await anns.send("Pay");
    const url = await listen(
      createApp(app.client, {
        authorize(request) {
          const userId = request.headers.get("cookie")?.split("=")[1];
          if (userId === "staff") return { tenantId: "acme" };
          return userId ? { userId } : undefined;
        },
      }),
    );
    const page = await openPage(`${url}/console#view=inbox`);
    async function become(value: string) {
      await page.context().addCookies([{ name: "user", value, url }]);
      await comeBack(page);
    }

    await page.getByText("You are signed out").waitFor();
    expect(await page.locator("body").innerText()).not.toContain("EVERLOOP_TOKEN");
    await become("ann");
    await button(page, "Start a session").waitFor();
    await page.getByRole("link", { name: anns.id }).click();
    await shown(page, "A member of staff will decide this.");
    await page.getByTitle("Show this turn's timeline").click();
    await inspector(page).getByText("gpt-4o").click();
    await inspector(page).getByText("Usage").waitFor();
    await button(page, "More").click();
    expect(await page.locator("body").innerText()).not.toMatch(
      /Inbox|Schedules|Webhooks|Take over|Approve|Edit input|the request|Hand to|Temporal|worker/,
    );

    await box(page).fill("Ann's draft");
    await become("");
    await page.getByText("You are signed out").waitFor();
    await eventually(() => storedIn(page)).not.toContain("Ann's");
    await become("ann");
    await eventually(() => box(page).inputValue()).toBe("Ann's draft");
    await become("bob");
    await page.getByRole("link", { name: bobs.id }).waitFor();
    expect((await page.content()) + (await storedIn(page)) + page.url()).not.toMatch(new RegExp(`Ann|${anns.id}`));

    await become("staff");
    await eventually(() =>
      page
        .locator(".screens a")
        .allInnerTexts()
        .catch(() => []),
    ).toEqual(["Inbox", "Usage", "Schedules"]);
  });

  test("each figure, mark and error stands beside the turn and the attempt that it belongs to", async () => {
    let attempts = 0;
    const flaky = tool(
      "flaky",
      () => {
        if (++attempts < 3) throw new Error(`Fault ${attempts}`);
        return "Error: is how this good result begins";
      },
      { input: z.object({ seats: z.int().default(2) }), maxAttempts: 3 },
    );
    const slow = tool("slow", () => "", { needsApproval: true, approvalTimeout: 50 });
    const prose =
      "3~5 days and 10~12 people, ~$100-~$150, ~~not~~ \\( \\pi r^2 \\) \\[1\\]\n\n999. Last but one\n1000. Last";
    const app = await startApp({
      model: [
        fails(401, "No."),
        calls(["flaky"], ["slow"]),
        says(prose),
        calls("middle", { task: "Go" }),
        calls("clerk", { task: "Go" }),
        calls("refund", { order: "A7" }),
        says("One."),
        says("Two."),
        calls("refund", { order: "A8" }),
      ],
      assistants: (provider) => {
        const common = { model: "gpt-4o", provider, memory: false } as const;
        const clerk = createAssistant({ ...common, name: "clerk", tools: [refund] });
        const middle = createAssistant({ ...common, name: "middle", tools: [asTool(clerk)] });
        return [createAssistant({ ...common, name: "helper", tools: [flaky, slow, refund, asTool(middle)] })];
      },
    });
    const session = await app.session();
    await expect(session.processMessage("Fail")).rejects.toThrow();
    const { consoleUrl } = await startServer(app.client);
    const page = await openPage(`${consoleUrl}&session=${session.id}`);
    await button(page, "Retry").waitFor();

    await page.route("**/{timeline,history?*}", (route) => route.fulfill({ status: 503 }));
    await say(page, "Book");
    await page.getByText("This conversation may be out of date.").waitFor();
    await page.unrouteAll();
    await chat(page).locator("math msup").waitFor();
    expect(await button(page, "Retry").count()).toBe(0);
    await eventually(async () => (await textsOn(page)).at(-1)).toMatch(
      /^3~5 days and 10~12 people, ~\$100-~\$150, not .*\[1\]/s,
    );
    expect(await chat(page).locator("del").allInnerTexts()).toEqual(["not"]);
    expect(
      await chat(page)
        .locator("ol")
        .evaluate((list) => Number.parseFloat(getComputedStyle(list).paddingLeft)),
    ).toBeGreaterThan(40);
    await eventually(() => chat(page).locator(".call summary").allTextContents()).toEqual(["flaky2", "slowexpired"]);

    await page.route("**/timeline", (route) => route.fulfill({ status: 503 }));
    await page.reload();
    await inspector(page).getByText("Try again in a moment").waitFor();
    await page.unrouteAll();
    await comeBack(page);
    await inspector(page).getByText("flaky", { exact: true }).click();
    await inspector(page).getByText("gpt-4o").first().click();
    const values = () => inspector(page).locator(".value").allTextContents();
    await eventually(values).toEqual(
      expect.arrayContaining([
        "Failed attemptsAttempt 1: Fault 1\nAttempt 2: Fault 2",
        'Input{\n  "seats": 2\n}',
        expect.stringMatching(/^Calls.*flaky.*slow/s),
      ]),
    );
    await button(page, "Show the request").click();
    await eventually(() => dialog(page).locator(".value").allTextContents()).toEqual(
      expect.arrayContaining(["userBook", expect.stringMatching(/^Tools.*The tool flaky/s)]),
    );
    await button(page, "Close").click();

    const turn = await session.send("Delegate");
    await openSession(page, (await eventOf(turn, "delegate.started")).sessionId);
    await page.locator(".approval").getByRole("link", { name: "clerk" }).waitFor();
    await button(page, "Approve").press("Enter");
    await shown(page, "Two.");
    await page.getByLabel("Open the parent session").click();
    await page.locator(".approval").getByText("A8").waitFor();
    await button(page, "Stop").press("Enter");
    await page.locator(".approval").getByText("Withdrawn").waitFor();
    await chat(page).locator(".call").getByText("stopped").waitFor();
  });

  test("memory is searched by part of a word, saved once, and marked for the chosen turn", async () => {
    const app = await startApp({ assistant: { memory: { extract: false } } });
    const session = await app.session();
    for (let n = 0; n < 52; n++) await session.memory.add(`Visited town ${n}`);
    await session.memory.add("Allergic to peanuts");
    await session.memory.add("Owns a bicycle");
    await session.processMessage("Any peanuts?");
    const { consoleUrl } = await startServer(app.client);
    const page = await openPage(`${consoleUrl}&session=${session.id}`);
    const memories = () => page.locator(".memory p").allInnerTexts();

    await button(page, "Memory").click();
    await page.getByLabel("Search memories").fill("TOWN");
    await eventually(async () => (await memories())[0]).toBe("Visited town 51");
    await button(inspector(page), "Next").click();
    await eventually(memories).toEqual(["Visited town 1", "Visited town 0"]);
    await page.getByLabel("Search memories").fill("pean");
    await eventually(memories).toEqual(["Allergic to peanuts"]);

    await button(page, "Add a memory").click();
    await page.getByLabel("Content").fill("Likes trains");
    await session.processMessage("And my bicycle?");
    await eventually(() => textsOn(page)).toHaveLength(4);
    await page.route("**/memory", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await button(page, "Save").click();
    await dialog(page).getByText("cannot be reached").waitFor();
    await button(page, "Save").click();
    await eventually(async () => (await memories()).slice(0, 2)).toEqual(["Likes trains", "Owns a bicycle"]);

    const marked = () => page.locator(".memory").filter({ hasText: "recalled" }).locator("p").allInnerTexts();
    await session.processMessage("Which trains do I like?");
    await eventually(marked).toContain("Likes trains");
    await page.getByTitle("Show this turn's timeline").first().click();
    await button(page, "Memory").click();
    await eventually(marked).toContain("Allergic to peanuts");
    expect(await marked()).not.toContain("Likes trains");
  });
});
