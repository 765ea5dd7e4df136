import { truncates } from "everloop/testing";
import { expect, test } from "vitest";
import { collect, startApp } from "../support/app.js";
import { dialects } from "../support/database.js";

const chat = (length: number) =>
  Array.from({ length }, (_, n) => ({
    role: n % 2 ? "assistant" : "user",
    content: `Note ${n}. ${"We spoke of the shed roof. ".repeat(22)}`,
  }));
const system = (content: string) => ({ role: "system", content });

async function answer(app, history) {
  const session = await app.session();
  await session.setHistory(history);
  const turn = await session.send("What next?");
  const { usage } = await turn.result();
  const events = await collect(turn.events());
  const of = (type) => events.filter((event) => event.type === type);
  return { session, usage, of, sent: app.model.requests.at(-1).messages };
}

test("a summary that was cut off or is too long is asked for again, free of the assistant's limits", async () => {
  let replies = [];
  const app = await startApp({
    summary: () => replies.shift() ?? "Whole.",
    assistant: { contextTokens: 4000, params: { max_tokens: 60, stop: ["\n"], temperature: 0.1 } },
  });
  const firstSummaryAfter = async (...given) => {
    replies = given;
    const { of, sent } = await answer(app, chat(22));
    expect(JSON.stringify(sent)).not.toContain("wants the sh");
    return of("context.compacted")[0].fallback ? "excerpts" : app.model.backgroundRequests.at(-1).userText;
  };
  const cut = truncates("The user wants the sh");

  expect(await firstSummaryAfter(cut, "Shorter.")).toMatch(/^Summary so far:\nShorter\./);
  expect(await firstSummaryAfter("roof ".repeat(900), "Shorter.")).toMatch(/^Summary so far:\nShorter\./);
  expect(await firstSummaryAfter(cut, cut)).toBe("excerpts");

  const [first, second] = app.model.backgroundRequests;
  expect([first, second].map(({ messages }) => /\d+ words/.exec(messages[0].content)[0])).toEqual([
    "240 words",
    "120 words",
  ]);
  expect(first.body).toMatchObject({ temperature: 0.1 });
  expect(Object.keys(first.body).filter((name) => /max_|stop/.test(name))).toEqual([]);
});

test("a history far beyond a window that nobody stated is summarised whole, in chunks that fit", async () => {
  const app = await startApp({ contextTokens: 3000, summary: () => "Whole." });
  const { of } = await answer(app, chat(120));

  expect(of("context.compacted").filter(({ fallback }) => fallback)).toEqual([]);
  const read = JSON.stringify([...app.model.backgroundRequests, ...app.model.requests].map(({ messages }) => messages));
  for (let n = 0; n < 120; n++) expect(read).toContain(`Note ${n}.`);
});

test.each(dialects)(
  "system and developer messages outlast summaries word for word, also in a fork, on %s",
  async (dialect) => {
    const app = await startApp({ dialect, assistant: { contextTokens: 4000, systemMessage: "Help." } });
    const rules = [system("Never quote a price."), system("Answer in Norwegian.")];

    const { session, sent, of } = await answer(app, [
      rules[0],
      ...chat(10),
      { ...rules[1], role: "developer" },
      ...chat(30),
    ]);
    expect(sent.slice(0, 4)).toEqual([
      system("Help."),
      ...rules,
      { role: "user", content: expect.stringMatching(/^A summary/) },
    ]);
    expect(of("warning.raised")).toEqual([]);
    await (await session.fork(`${session.id}-fork`)).processMessage("And then?");
    expect(app.model.requests.at(-1).messages.slice(1, 3)).toEqual(rules);

    const long = Array.from({ length: 9 }, (_, n) => system(`Rule ${n}. ${"Mind the roof. ".repeat(110)}`));
    const crowded = await answer(app, [...long, ...chat(12)]);
    expect(crowded.sent.filter(({ role }) => role === "system")).toEqual([system("Help."), long[0], long[7], long[8]]);
    expect(crowded.of("warning.raised")).toMatchObject([{ message: expect.stringContaining("only summarised") }]);
  },
);
