import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { chromiumPath, launchChromium } from "../server/browser.js";

export const IN_CHROMIUM = "in Chromium (skipped where it is not on PATH)";
export const lacksChromium = !chromiumPath;
export const PHONE = { viewport: { width: 320, height: 640 }, hasTouch: true, isMobile: true };
const PATIENCE = { timeout: 30_000, interval: 25 };

let browser: Browser;

/** One for all tests of a file. */
export function useChromium() {
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());
}

/** The test fails if the page throws, or asks any server but its own for anything. */
export async function openPage(url: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({
    viewport: { width: 1280, height: 800 },
    reducedMotion: "reduce",
    ...options,
  });
  const page = await context.newPage();
  const faults: string[] = [];
  context.setDefaultTimeout(PATIENCE.timeout);
  page.on("pageerror", (error) => faults.push(error.message));
  await context.route(
    (asked) => asked.origin !== new URL(url).origin,
    (route) => {
      faults.push(route.request().url());
      return route.abort();
    },
  );
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.log(await page.locator("body").ariaSnapshot());
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const chat = (page: Page) => page.getByRole("region", { name: "Conversation" });
export const box = (page: Page) => page.locator(".composer textarea");
export const dialog = (page: Page) => page.getByRole("dialog");
export const inspector = (page: Page) => page.getByRole("complementary");
export const shown = (page: Page, text: string) => chat(page).getByText(text, { exact: true }).waitFor();
export const textsOn = (page: Page) => chat(page).locator(".sent, .markdown").allInnerTexts();
export const eventually = <T>(read: () => T) => expect.poll(read, PATIENCE);

export async function say(page: Page, text: string) {
  await box(page).fill(text);
  await page.keyboard.press("Enter");
}

export async function openSession(page: Page, id: string) {
  await page.evaluate((hash) => location.assign(hash), `#session=${encodeURIComponent(id)}`);
  await page.locator("main .bar").getByText(id).waitFor();
}

/** As when a person comes back to the tab, which spares a test the wait for the next poll. */
export function comeBack(page: Page) {
  return page.evaluate(() => dispatchEvent(new Event("focus")));
}

export async function fromMenu(page: Page, name: string) {
  await button(page, "More").click();
  await button(page, name).click();
}

export async function centerOf(element: Locator): Promise<[number, number]> {
  const { x, y, width, height } = (await element.boundingBox()) ?? expect.unreachable("It is not on the page.");
  return [x + width / 2, y + height / 2];
}

/** All that the browser has stored for the console. */
export async function storedIn(page: Page) {
  const session = await page.evaluate(() => JSON.stringify(sessionStorage));
  return session + JSON.stringify((await page.context().storageState({ indexedDB: true })).origins);
}

const axe = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

/** What axe-core holds to be serious or critical, and whatever is cut off at the side. */
export async function faultsOf(page: Page): Promise<string[]> {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe);
  return page.evaluate(async () => {
    const { axe } = window as unknown as { axe: typeof import("axe-core") };
    const { violations } = await axe.run({ resultTypes: ["violations"] });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const cutOff = [...document.querySelectorAll("body, .bar, .tools, .scroller, .screen, .panel, dialog")].filter(
      (element) => element.scrollWidth > element.clientWidth,
    );
    return [
      ...serious.flatMap(({ id, nodes }) =>
        nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
      ),
      ...cutOff.map(({ tagName, className }) => `too wide: ${tagName} ${className}`),
    ];
  });
}

/** A script clicks sooner after a change than a person can. A scroll tells the page that the change was seen. */
export function takeAim(page: Page) {
  return page.evaluate(() => dispatchEvent(new Event("wheel")));
}
