import { readFile } from "node:fs/promises";
import { asTool, createAssistant, defineTool } from "everloop";
import { createApp } from "everloop/server";
import { calls, fails, says, stalls } from "everloop/testing";
import { chartTool } from "everloop/tools";
import { Hono } from "hono";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { refund } from "../server/refunds.js";
import { listen, startServer, TOKEN } from "../server/support.js";
import { gate, startApp, startKillableApp, uniqueId } from "../support/app.js";
import {
  button,
  chat,
  eventually,
  IN_CHROMIUM,
  lacksChromium,
  openPage,
  say,
  shown,
  takeAim,
  textsOn,
  useChromium,
} from "./support.js";

describe.skipIf(lacksChromium)(IN_CHROMIUM, () => {
  useChromium();

  test("after an approval, a reload in mid-stream, a restarted server and a killed worker, the page has exactly the stored text", async () => {
    const [reloaded, ending] = [gate(), gate()];
    const app = await startKillableApp({
      module: new URL("../server/refunds.ts", import.meta.url),
      started: false,
      model: [
        calls("refund", { order: "A7" }, { text: "I will refund it." }),
        stalls(["The money is", reloaded, " lost"]),
        says(["The money is on", ending, " its way."]),
      ],
    });
    const { url, close } = await startServer(app.client);
    const id = `${uniqueId()}/заказ #1`;
    const page = await openPage(url);

    await page.locator("input:focus").fill(TOKEN);
    await page.keyboard.press("Enter");
    await page.getByText("No worker is running").waitFor();
    await button(page, "Start a session").press("Enter");
    await page.getByRole("textbox", { name: "Assistant" }).fill("helper");
    await page.getByLabel("Session id").fill(id);
    await page.keyboard.press("Enter");
    await say(page, "Refund order A7");
    await shown(page, "Queued");

    await app.worker.start();
    await page.getByText("No worker is running").waitFor({ state: "detached" });
    await button(page, "Approve").press("Enter");
    await shown(page, "The money is");
    await page.reload();
    await shown(page, "The money is");
    await close();
    await page.getByText("The server cannot be reached. Turns go on").waitFor();
    reloaded.open();
    await startServer(app.client, { port: Number(new URL(url).port) });
    await shown(page, "The money is lost");
    expect(await textsOn(page)).toEqual(["Refund order A7", "I will refund it.", "The money is lost"]);

    await app.worker.crashAndRestart();
    await shown(page, "The money is on");
    ending.open();
    await button(page, "Fork from here").waitFor();

    const stored = await (await app.client.getSession(id)).getHistory();
    const said = stored.filter(({ role }) => role !== "tool").map(({ content }) => content);
    expect(said).toEqual(["Refund order A7", "I will refund it.", "The money is on its way."]);
    await eventually(() => textsOn(page)).toEqual(said);
    await page.getByRole("complementary").getByText("2 attempts").waitFor();
  });

  test("HTML and script in a message, a reply, a tool result, a chart and a memory stay inert", async () => {
    const run = "top.document.title='ran'";
    const html = `<img src=x onerror="${run}"><script>${run}</script><b id=planted>bold</b>`;
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="${run}"><script>${run}</script></svg>`;
    const fetchPage = defineTool({
      name: "fetch_page",
      description: "Reads a page.",
      input: z.object({ url: z.string() }),
      run: () => [
        { type: "text", text: html },
        { type: "image_url", image_url: { url: `data:image/svg+xml;base64,${btoa(svg)}` } },
        { type: "file", file: { filename: "<b id=planted>.html", file_data: `data:text/html;base64,${btoa(html)}` } },
      ],
    });
    const chart = {
      type: "bar",
      title: `</text><script>${run}</script>`,
      x: ["<b>"],
      series: [{ name: "n", values: [1] }],
    };
    let imageRequests = 0;
    const elsewhere = await listen(new Hono().get("*", (c) => c.text(`${++imageRequests}`)));
    const reply = `**Read.** ${html}\n\n[Click](javascript:${run}) [Docs](${elsewhere}/docs) ![](${elsewhere}/leak)\n\n<iframe></iframe>`;
    const app = await startApp({
      model: [calls(["fetch_page", { url: html }], ["create_chart", chart]), says(reply)],
      assistant: { tools: [fetchPage, chartTool()] },
    });
    const session = await app.client.startSession("helper", `<b id=planted>${uniqueId()}`);
    await session.memory.add(html);
    await session.processMessage(html);
    const { consoleUrl } = await startServer(app.client);
    const page = await openPage(`${consoleUrl}&session=${encodeURIComponent(session.id)}`);

    await chat(page).getByText("fetch_page").click();
    await page.getByRole("complementary").getByText("fetch_page").click();
    await chat(page).locator("pre").getByText(html, { exact: true }).waitFor();
    await button(page, "Memory").click();
    await page.locator(".memory").getByText(html).waitFor();

    const widths = await chat(page)
      .locator("img")
      .evaluateAll((images) => Promise.all(images.map((image) => image.decode().then(() => image.naturalWidth > 0))));
    expect(widths).toEqual([true, true]);
    expect(await textsOn(page)).toEqual([html, expect.stringContaining(`Read. ${html}`)]);
    expect(await page.locator("body :is(#planted, script, iframe, [onerror], [onload])").count()).toBe(0);
    expect(await chat(page).getByRole("link").allInnerTexts()).toEqual(["<b id=planted>.html", "Docs"]);
    const [download] = await Promise.all([page.waitForEvent("download"), chat(page).locator("a.file").click()]);
    expect(await readFile(await download.path(), "utf8")).toBe(html);
    expect(await chat(page).getByRole("button", { name: "Load image from" }).count()).toBe(1);
    expect([await page.title(), imageRequests]).toEqual(["Everloop", 0]);
    expect(page.url()).not.toContain(TOKEN);
  });

  test("mounted in another server and on a phone, a user denies, steers, stops, retries, edits a memory and forks", async () => {
    const app = await startApp({
      model: [
        calls("clerk", { task: "Refund A7" }),
        calls("refund", { order: "A7" }),
        says("Not allowed."),
        stalls("So far"),
        fails(401, "No."),
        says("Second try."),
      ],
      assistants: (provider) => {
        const clerk = createAssistant({ name: "clerk", model: "gpt-4o", provider, memory: false, tools: [refund] });
        return [createAssistant({ name: "helper", model: "gpt-4o", provider, tools: [asTool(clerk)] })];
      },
    });
    const session = await app.session({ userId: "ann" });
    await session.setHistory(Array.from({ length: 150 }, (_, n) => ({ role: "user", content: `Old ${n}` })));
    const fact = await session.memory.add("Ann wants every refund in cash");
    const url = await listen(
      new Hono().route("/my/app", createApp(app.client, { authorize: () => ({ userId: "ann" }) })),
    );
    const page = await openPage(`${url}/my/app/console/`, { viewport: { width: 390, height: 780 } });

    await button(page, "Sessions").click();
    await page.getByRole("link", { name: session.id }).click();
    await say(page, "I want a refund");
    await page.getByLabel("Reason for denying").fill("Too late");
    await page.getByLabel("While a turn runs").selectOption("steer");
    await say(page, "Be brief");
    await shown(page, "Joins at the next step");
    await takeAim(page);
    await button(page, "Deny").click();
    await shown(page, "So far");
    await button(page, "Stop").click();
    await shown(page, "Stopped");
    expect(app.model.requests[2]?.toolResults).toEqual([expect.stringContaining("Too late")]);
    expect(app.model.requests[3]?.userText).toBe("Be brief");

    await page.getByTitle("Show this turn's timeline").click();
    await page.locator(".delegate").getByText("refund", { exact: true }).waitFor();
    await page.getByText("Recalled 1 memory").waitFor();
    await button(page, "Memory").click();
    await page.getByText("recalled", { exact: true }).waitFor();
    await button(page, "Edit this memory").click();
    await page.getByLabel("Content").fill("Ann wants vouchers");
    await button(page, "Save").click();
    await page.locator(".memory").getByText("Ann wants vouchers").waitFor();
    expect((await session.memory.get(fact.id))?.content).toBe("Ann wants vouchers");
    await button(page, "Close the inspector").click();

    const photo = { name: "receipt.png", mimeType: "image/png", buffer: await page.screenshot() };
    await page.locator("input[type=file]").setInputFiles(photo);
    await page.getByRole("list", { name: "Attached files" }).waitFor();
    await say(page, "Again");
    await button(page, "Retry").press("Enter");
    await button(page, "Retry").waitFor({ state: "detached" });
    await shown(page, "Second try.");
    expect(await chat(page).getByAltText("An attached image").getAttribute("src")).toContain(
      photo.buffer.toString("base64"),
    );
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);

    await button(page, "Fork from here").first().click();
    await page.getByLabel("New session id").fill(`${session.id}-copy`);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: `${session.id}-copy` }).waitFor();
    await shown(page, "So far");
    expect((await textsOn(page)).length).toBeLessThan(100);
    while ((await textsOn(page))[0] !== "Old 0") await chat(page).press("Home");
    const old = Array.from({ length: 150 }, (_, n) => `Old ${n}`);
    expect(await textsOn(page)).toEqual([...old, "I want a refund", "Be brief", "So far"]);
  });
});
