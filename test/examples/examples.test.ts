import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { startScriptedModel } from "everloop/testing";
import { expect, inject, test } from "vitest";
import { REPORT } from "../crash/analyst.js";
import { STORY } from "../crash/support.js";
import { temporaryFolder } from "../support/database.js";

/** What `npm run example` runs once the package is built. */
async function example(args: string[], env = {}) {
  const folder = temporaryFolder();
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "examples/run.ts", ...args], {
    env: { ...process.env, EVERLOOP_HOME: folder, TMPDIR: folder, TEMPORAL_ADDRESS: inject("temporalAddress"), ...env },
    timeout: 110_000,
  });
  return stdout;
}

test("the research assistant cites, sums and charts, and says that its model is a script", async () => {
  const output = await example(["research"]);

  expect(output).toContain("a script stands in for the model");
  expect(output).toContain("The panels made 3920 kWh (solar.md:7).");
  expect(readFileSync(/^The panels.* saved as (.*)$/m.exec(output)?.[1] ?? "", "utf8")).toContain(">winter<");
});

test("the code assistant recovers from an endless loop", async () => {
  expect(await example(["code"])).toMatch(/✗ run_javascript .*time limit.*\n871, with 178 steps/s);
});

test("the personal assistant keeps a list, asks, and comes back for its reminder", async () => {
  expect(await example(["personal"])).toMatch(
    /Your list: Wash the solar panels.*\nWhen should I remind you\?.*\nTime for a break. I recall: The user drinks green tea/s,
  );
});

test("the team's lead combines the work of three delegates", async () => {
  expect(await example(["team"])).toMatch(/\n1\. The panels made 3920.*\n2\. 871.*\n3\. Your list: Wash/);
});

test("the objective loop refines until the user confirms", async () => {
  expect(await example(["objective"])).toMatch(
    /by June\. Is that right\?.*by May\. Is that right\?.*Your objective is saved.\n\{"objective":"Run 10 km by May."\}/s,
  );
});

test("the support desk hands over, waits for staff and a webhook, and lets a person take over", async () => {
  const output = await example(["support"]);

  expect(output.replace(/^ {2}\[desk].*\n/gm, "")).toContain(STORY);
  expect(output).toMatch(/\[desk] triage has handed over to billing.*\[desk] To decide: refund/s);
  expect(output).toContain("The CRM got 12 signed events");
});

test("the analyst is woken by its schedule, finds its tools, and leaves a report", async () => {
  const output = await example(["analyst"]);

  expect(output).toMatch(/→ load_skill.*← search_tools .*norway_.*← norway_revenue 99000.*→ fetch_news/s);
  expect(output).toContain(REPORT);
});

test("with OPENAI_BASE_URL, that model answers the user's own message", async () => {
  await using model = await startScriptedModel(["Ask me about the notes."]);

  const output = await example(["research", "Hi"], { OPENAI_BASE_URL: model.baseURL, EVERLOOP_MODEL: "local" });

  expect(output).toBe("The model is local. EVERLOOP_MODEL names another.\n\n> Hi\nAsk me about the notes.\n");
  expect(model.requests).toMatchObject([{ model: "local", userText: "Hi" }]);
});

test("an unknown name lists the examples", async () => {
  await expect(example(["nope"])).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining("research | code"),
  });
});
