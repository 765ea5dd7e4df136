import type { Session } from "everloop";
import { calls, type ScriptedRequest } from "everloop/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { digestOf } from "../../conversation/ids.js";
import { collect, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { extract, tell } from "./support.js";

const SEED = Number(process.env.EVERLOOP_TEST_SEED ?? 20261225);
const RUNS = Number(process.env.EVERLOOP_TEST_RUNS ?? 2);
const TEXTS = [
  "long",
  "count",
  "large",
  "mail",
  "book",
  "I live in Oslo",
  "I live in Rome",
  "I am homeless",
  "My card is 4111",
];

const tools = [
  tool(
    "count",
    (_input, { env }) => {
      env.set("count", (env.get<number>("count") ?? 0) + 1);
      return env.get("count");
    },
    { sideEffects: false },
  ),
  tool("large", () => "row ".repeat(3000), { sideEffects: false }),
  tool("mail", () => "Sent."),
  tool("book", () => "Booked.", { compensate() {} }),
];

function reply({ userText, step }: ScriptedRequest) {
  if (step > 0) return "Done.";
  return tools.some(({ name }) => name === userText) ? calls(userText) : "word ".repeat(userText === "long" ? 900 : 5);
}

const text = fc.constantFrom(...TEXTS, "long");
const action = fc.oneof(
  { weight: 7, arbitrary: fc.record({ send: text }) },
  { weight: 1, arbitrary: fc.record({ rewind: fc.nat(3) }) },
  { weight: 1, arbitrary: fc.record({ regenerate: fc.nat(3) }) },
  { weight: 1, arbitrary: fc.record({ edit: fc.nat(3), text }) },
);

/** Drops a compaction, tools and a correction, whatever the seed. */
const DEEP = [
  ...["I live in Oslo", "count", "long", "long", "large", "I live in Rome", "long", "long"].map((send) => ({ send })),
  { rewind: 3 },
  { send: "large" },
];

/** Providers choose the ids of calls, and the notes of effects that stand are meant to differ. */
function comparable({ messages, tools }: ScriptedRequest) {
  const kept = messages.filter(({ content }) => !String(content).includes("still stands"));
  return JSON.parse(
    JSON.stringify({ messages: kept, tools }, (key, value) => (/^(tool_call_)?id$/.test(key) ? "" : value)),
  );
}

test.each(dialects)(
  "after any mix of turns, compactions, tools and rewinds, a session asks what one without the dropped turns asks, on %s",
  { timeout: 60_000 * (RUNS + 1) },
  async (dialect) => {
    const app = await startApp({
      dialect,
      model: reply,
      memory: extract,
      summary: (request) => `Summary ${digestOf(request.userText.replace(/call_\w+/g, ""))}`,
      assistant: { tools, memory: true, contextTokens: 3000, stepsPerActivity: 5 },
    });
    const seen = new Set<string>();
    async function probe(session: Session) {
      await tell(session, "count");
      return comparable(app.model.requests.at(-1) as ScriptedRequest);
    }

    const holds = fc.asyncProperty(fc.array(action, { minLength: 12, maxLength: 16 }), async (actions) => {
      const session = await app.session();
      const kept: { id: string; text: string }[] = [];
      for (const next of actions) {
        if ("send" in next) {
          kept.push({ id: await tell(session, next.send), text: next.send });
          continue;
        }
        const back = "rewind" in next ? next.rewind : "edit" in next ? next.edit : next.regenerate;
        const [target] = kept.splice(Math.max(0, kept.length - 1 - back));
        if (!target) continue;
        if ("rewind" in next) {
          await session.rewind(target.id);
          continue;
        }
        const text = "edit" in next ? next.text : target.text;
        const { id } = await ("edit" in next ? session.edit(target.id, text) : session.turn(target.id).regenerate());
        for await (const event of session.events()) if (event.type === "memory.updated" && event.turnId === id) break;
        kept.push({ id, text });
      }
      const twin = await app.client.startSession(app.assistant, uniqueId());
      for (const { text } of kept) await tell(twin, text);

      expect(await probe(session)).toEqual(await probe(twin));
      for (const { id, takenBack } of await session.turns({ limit: 1000 })) {
        for (const { type } of await collect(session.turn(id).events())) if (takenBack) seen.add(type);
      }
    });
    await fc.assert(holds, { seed: SEED, numRuns: RUNS + 1, examples: [[DEEP]], endOnFailure: true });
    expect([...seen]).toEqual(expect.arrayContaining(["context.compacted", "tool.finished", "memory.recalled"]));
  },
);
