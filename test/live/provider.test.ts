import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAssistant, defineTool, startEverloop } from "everloop";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";

const model = process.env.EVERLOOP_LIVE_MODEL;
if (!model) {
  throw new Error("Set EVERLOOP_LIVE_MODEL to a model's name, and OPENAI_API_KEY or OPENAI_BASE_URL for its provider.");
}

const STOCK = { bolts: 7341, nuts: 5209 };
const countStock = defineTool({
  name: "count_stock",
  description: "How many of one item are in the warehouse.",
  input: z.object({ item: z.enum(["bolts", "nuts"]), shelf: z.string().optional() }),
  run: ({ item }) => String(STOCK[item]),
});

const common = { model, provider: JSON.parse(process.env.EVERLOOP_LIVE_PROVIDER ?? "{}"), memory: false };
const home = mkdtempSync(join(tmpdir(), "everloop-live-"));
const app = await startEverloop({
  home,
  assistants: [
    createAssistant({
      ...common,
      name: "clerk",
      systemMessage: "Be brief. Write numbers as plain digits.",
      tools: [countStock],
    }),
    createAssistant({ ...common, name: "plain" }),
    createAssistant({ ...common, name: "capped", params: { max_tokens: 16 } }),
    createAssistant({ ...common, name: "misspelt", model: "no-such-model-7341" }),
  ],
});
afterAll(async () => {
  await app.close();
  rmSync(home, { recursive: true, force: true });
});

const start = (assistant) => app.startSession(assistant, randomUUID());

test("a reply streams, with usage that the provider counted", async () => {
  let streamed = "";
  const session = await start("plain");
  const { response, usage } = await session.processMessage("Name the capital of France.", {
    onText: (text) => (streamed += text),
  });
  expect(response).toContain("Paris");
  expect(streamed).toBe(response);
  expect(usage.estimated).toBeUndefined();
});

test("tools are called, and the next turn is accepted with them and with context in its history", async () => {
  const session = await start("clerk");
  const first = await session.processMessage("How many bolts and how many nuts are in stock?");
  expect(first.response).toMatch(/7,?341/);
  expect(first.response).toMatch(/5,?209/);
  const second = await session.processMessage("Who am I?", { context: "The user's name is Marisol." });
  expect(second.response).toContain("Marisol");
});

test("structured output works together with tools and optional fields", async () => {
  const schema = z.object({ bolts: z.number(), warning: z.string().optional() });
  const { output } = await (await start("clerk")).processMessage("How many bolts are in stock?", { schema });
  expect(output.bolts).toBe(STOCK.bolts);
});

test("a loose JSON Schema is followed", async () => {
  const schema = { type: "object", properties: { weather: { type: "string" } } };
  const { output } = await (await start("plain")).processMessage("It is sunny. Report the weather.", { schema });
  expect(output.weather).toMatch(/sunny/i);
});

test("a reply at the output limit ends as truncated", async () => {
  const { outcome } = await (await start("capped")).processMessage("Count from 1 to 200 in words.");
  expect(outcome).toBe("truncated");
});

test("an unknown model fails at once, unless the server has only one and ignores the name", async ({ skip }) => {
  const error = await (await start("misspelt")).processMessage("Hello").then(
    () => skip("This server ignores the model's name."),
    (failure) => failure,
  );
  expect(error).toMatchObject({ code: "MODEL_NOT_FOUND" });
});
