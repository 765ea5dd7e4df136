import { type ClientOptions, connect } from "everloop/client";
import { calls, says, stalls, startScriptedModel } from "everloop/testing";
import { expect, onTestFinished } from "vitest";
import { launchChromium } from "../server/browser.js";
import { gate } from "../support/app.js";
import { startNode } from "./project.js";

export function variablesOf({ home, databaseUrl, taskQueue, temporal, encryptionKeys }: ClientOptions) {
  return {
    EVERLOOP_HOME: home,
    EVERLOOP_DATABASE_URL: databaseUrl,
    EVERLOOP_TASK_QUEUE: taskQueue,
    EVERLOOP_ENCRYPTION_KEYS: encryptionKeys?.join(),
    TEMPORAL_ADDRESS: temporal?.address,
  };
}

/** One customer's visit to the example at `url`, with the worker of the project in `cwd`. */
export async function visit(url: string, cwd: string, settings: ClientOptions) {
  const reloaded = gate();
  await using model = await startScriptedModel([
    calls("refund", { orderId: "A7" }, { text: "I found the order." }),
    calls("get_time_zone", {}),
    says(["The money ", reloaded, "is on its ", new Promise(() => {})]),
    "It arrives by noon.",
    stalls("Let me think"),
    "On Friday.",
    "Friday, at noon.",
  ]);
  const startWorker = () =>
    startNode(
      cwd,
      ["node_modules/.bin/everloop", "worker", "assistants.ts"],
      { ...variablesOf(settings), OPENAI_BASE_URL: model.baseURL },
      /shop/,
    );
  const worker = await startWorker();
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ timezoneId: "Europe/Oslo" });
  page.setDefaultTimeout(120_000);
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  const button = (name: string) => page.getByRole("button", { name }).last();
  const shown = () => page.locator("article p").allInnerTexts();
  const lastLine = () => expect.poll(async () => (await shown()).at(-1)?.trim());
  const idle = () => page.locator('main[aria-busy="false"]').waitFor();
  // The page asks for its stream once its scripts run, and its buttons work from then on.
  const load = (go: () => Promise<unknown>) => Promise.all([page.waitForResponse(/\/stream/), go()]);
  const send = async (text: string) => {
    await page.getByLabel("Message").fill(text);
    await button("Send").click();
  };

  await load(() => page.goto(url));
  const receipt = { name: "receipt.txt", mimeType: "text/plain", buffer: Buffer.from("Order A7, 9 euros") };
  await page.getByLabel("Files").setInputFiles(receipt);
  await send("Refund <b>this</b>");
  await button("Approve").click();
  await lastLine().toBe("The money");
  expect(JSON.stringify(model.requests[0]?.messages)).toContain("Order A7, 9 euros");
  expect(model.requests[2]?.toolResults).toEqual(["Refunded A7.", '{"timeZone":"Europe/Oslo"}']);

  await load(() => page.reload());
  reloaded.open();
  await lastLine().toBe("The money is on its");

  await worker.kill();
  await startWorker();
  await lastLine().toBe("It arrives by noon.");
  await idle();
  const firstTurn = [
    "receipt.txt",
    "Refund <b>this</b>",
    "I found the order.",
    'refund {"orderId":"A7"} → "Refunded A7."',
    'get_time_zone {} → {"timeZone":"Europe/Oslo"}',
    "It arrives by noon.",
  ];
  expect(await shown()).toEqual(firstTurn);

  await send("Which week?");
  await lastLine().toBe("Let me think");
  await button("Stop").click();
  await model.requests[4]?.closed;
  await idle();

  page.once("dialog", (dialog) => dialog.accept("Which day?"));
  await button("Edit").click();
  await lastLine().toBe("On Friday.");
  await button("Regenerate").click();
  await lastLine().toBe("Friday, at noon.");
  await idle();

  const whole = [...firstTurn, "Which day?", "Friday, at noon."];
  expect(await shown()).toEqual(whole);
  await load(() => page.reload());
  expect(await shown()).toEqual(whole);
  await using client = await connect(settings);
  const history = await (await client.getSession(page.url().split("/").at(-1) as string)).getHistory();
  expect(history.map(({ content }) => content)).toMatchObject([
    [{ file: { filename: "receipt.txt" } }, { text: "Refund <b>this</b>" }],
    "I found the order.",
    "Refunded A7.",
    null,
    '{"timeZone":"Europe/Oslo"}',
    "It arrives by noon.",
    "Which day?",
    "Friday, at noon.",
  ]);
  expect([errors, await page.locator("main").getByRole("alert").count(), model.rejected]).toEqual([[], 0, []]);

  // The route has the API's errors and the console, and another browser does not see this chat.
  expect((await page.request.get(`${url}/api/v1/sessions/none`)).status()).toBe(404);
  expect(await (await page.request.get(`${url}/api/console`)).text()).toContain("main.js");
  const other = await browser.newPage();
  await other.goto(url);
  await other.goto(page.url());
  expect(await other.locator("article").count()).toBe(0);
}
