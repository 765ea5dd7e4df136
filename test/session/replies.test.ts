import { calls, says } from "everloop/testing";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../prisma/database.js";
import { dump } from "../fixtures/releases/sql-text.js";
import { collect, eventOf, gate, startApp, streamedText, tool } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const long = (word: string) => `${word} ${'"Ünï\\code" 🙂\n'.repeat(30)}`;

test.each(dialects)("on %s a reply is stored once, and a reader resumes inside it from any cursor", async (dialect) => {
  const [second, third] = [gate(), gate()];
  const pieces = [long("Alpha"), long("Beta"), long("Gamma")];
  const reply = says([pieces[0], second, pieces[1], third, pieces[2]], { reasoning: "Hm" });
  const app = await startApp({
    dialect,
    model: [calls("look", {}, { text: long("Aside") }), reply],
    assistant: { tools: [tool("look", () => "Seen")] },
  });
  const session = await app.session();
  const turn = await session.send("Hi");
  const alpha = await eventOf(turn, "text.delta", ({ text }) => text.includes("Alpha"));
  second.open();
  const beta = await eventOf(turn, "text.delta", ({ text }) => text.includes("Beta"));
  await session.update({ title: "An event between two deltas" });
  third.open();

  const whole = pieces.join("");
  expect((await turn.result()).response).toBe(whole);
  const events = await collect(turn.events());
  expect([streamedText(events), events.at(-1)]).toMatchObject([long("Aside") + whole, { response: whole }]);
  for (const [index, { cursor }] of [alpha, beta].entries())
    expect(streamedText(await collect(turn.events({ after: cursor })))).toBe(pieces.slice(index + 1).join(""));
  expect((await dump(dialect, app.settings.databaseUrl)).match(/Alpha|Beta|Gamma/g)).toEqual([
    "Alpha",
    "Beta",
    "Gamma",
  ]);
});

test.each(dialects)(
  "on %s a turn keeps its reply when the message is moved, removed or taken back",
  async (dialect) => {
    const replies = [long("Stays"), long("Removed"), "123", long("Moved"), long("Huge").repeat(50), long("Rewound")];
    const app = await startApp({ dialect, model: [...replies, long("In its place")] });
    const session = await app.session();
    for (const index of replies.keys()) await session.processMessage("Hi", { id: `m${index}` });
    const fork = await session.fork(`${session.id}-fork`);

    await session.rewind("m5");
    await session.processMessage("Hi", { id: "m6" });
    const history = await session.getHistory();
    await session.setHistory([...history.slice(0, 2), { role: "user", content: "New" }, ...history.slice(6)]);

    const expected = [...replies, long("In its place")];
    const responsesOf = async (of: typeof session) => (await of.turns()).flatMap(({ response }) => response || []);
    expect([await responsesOf(session), await responsesOf(fork)]).toEqual([expected, replies]);
    for (const [index, reply] of expected.entries()) {
      const turn = session.turn(`m${index}`);
      expect([(await turn.result()).response, streamedText(await turn.pastEvents())]).toEqual([reply, reply]);
    }
  },
);

test("a wait for a result sleeps through a turn's steps, but not past a change that it has not heard of", async () => {
  const db = await openDatabase(freshDatabaseUrl());
  onTestFinished(() => db.close());
  const woken: string[] = [];
  const wait = (sessionId: string, skipsSteps: boolean) =>
    db.changes.wait(sessionId, 1, 60_000, new AbortController().signal, skipsSteps).then(() => woken.push(sessionId));
  const waits = [wait("reader", false), wait("gap", true), wait("ended", true)];
  void wait("running", true);

  for (const sessionId of ["running", "reader", "gap", "ended"])
    db.changes.committed({ sessionId, cursor: 3, midTurnFrom: 1 });
  db.changes.committed({ sessionId: "running", cursor: 4, midTurnFrom: 3 });
  db.changes.committed({ sessionId: "gap", cursor: 6, midTurnFrom: 5 });
  db.changes.committed({ sessionId: "ended", cursor: 4 });

  await Promise.all(waits);
  expect(woken).toEqual(["reader", "gap", "ended"]);
});
