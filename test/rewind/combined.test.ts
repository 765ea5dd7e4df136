import { createAssistant, handoffTool, type Session } from "everloop";
import { calls } from "everloop/testing";
import { describe, expect, test } from "vitest";
import { openDatabase } from "../../dist/prisma/database.js";
import { pruneEvents } from "../../dist/prisma/store/retention.js";
import { interview, strategies } from "../fixtures/loops/interview.js";
import { NEVER_SOON, runOnce } from "../schedules/support.js";
import { collect, eventOf, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { obey, said } from "./support.js";

const ask = async (session: Session, text: string, id?: string) =>
  (await session.processMessage(text, { id })).response;

describe.each(dialects)("on %s", (dialect) => {
  test("a custom loop goes back to the question that it had asked, also once it is done or while it sleeps", async () => {
    const app = await startApp({
      dialect,
      assistant: { loop: interview, strategies },
      model({ userText }) {
        const goal = /clear\? (.*)/.exec(userText)?.[1];
        if (!goal) return "Fly.";
        return goal.endsWith("!") ? calls("accept", { goal }) : calls("clarify", { question: `${goal}?` });
      },
    });
    const session = await app.session();
    await ask(session, "trip", "start");
    await ask(session, "south", "where");
    const waiting = await session.loopState();
    await ask(session, "Rome!", "end");
    const fork = await session.fork(uniqueId(), { afterTurn: "where" });

    const edited = await session.edit("end", "Bari!");
    expect((await edited.result()).output).toEqual({ goal: "trip, south, Bari!", plan: "Fly." });
    await session.rewind(edited.id);
    expect([await session.loopState(), await fork.loopState()]).toEqual([waiting, waiting]);
    expect(await session.info()).toMatchObject({ status: "waiting" });
    expect((await (await fork.turn("where").regenerate()).result()).response).toBe("trip, south?");
    expect((await (await session.edit("where", "north")).result()).response).toBe("trip, north?");

    await session.rewind("start");
    expect([await session.loopState(), (await session.info()).status]).toEqual([undefined, "idle"]);
    const asleep = await session.send("nap");
    await eventOf(asleep, "text.delta");
    expect((await (await session.edit(asleep.id, "party")).result()).response).toBe("party?");
    expect(await said(session)).toEqual(["party", "One question. ", "party?"]);
  });

  test("a model's title goes with the turn that it was made from, and a given one stays", async () => {
    const [asked, late] = [gate(), gate()];
    const app = await startApp({
      dialect,
      model: obey,
      assistant: { titles: true },
      async title({ userText }) {
        const text = /user: (.*)/.exec(userText)?.[1] as string;
        if (text === "Slow slip") await Promise.all([asked.open(), late]);
        return `On ${text}`;
      },
    });
    const session = await app.session();
    const titled = (title: string) => eventOf(session, "session.updated", (event) => event.title === title);
    const titleOf = async (of: Session) => (await of.info()).title;
    await ask(session, "Card 4111", "slip");
    await titled("On Card 4111");
    await session.rewind((await session.processMessage("More")).id);
    const copy = await app.client.importSession(session.export(), { id: uniqueId("copy") });
    expect([await titleOf(session), await titleOf(copy)]).toEqual(["On Card 4111", "On Card 4111"]);

    await Promise.all([session.rewind("slip"), copy.rewind("slip")]);
    expect([await titleOf(session), await titleOf(copy)]).toEqual([undefined, undefined]);
    expect(await app.client.listSessions({ search: "card" })).toEqual([]);

    await ask(session, "Slow slip", "slow");
    await asked;
    await (await session.edit("slow", "Parcels", { id: "kept" })).result();
    late.open();
    await titled("On Parcels");
    await session.update({ title: "On Parcels" });
    await session.rewind("kept");
    expect(await titleOf(session)).toBe("On Parcels");
  });

  test("a rewind works across hand-overs, a person's replies, scheduled runs, pruned events and a closed workflow", async () => {
    const undone: unknown[] = [];
    const book = tool("book", () => "B-1", { compensate: (_input, result) => undone.push(result) });
    const app = await startApp({
      dialect,
      model: (request) => (request.userText === "Who?" ? `${request.messages[0]?.content}` : obey(request)),
      assistants(provider) {
        const named = (name: string, tools = [book]) =>
          createAssistant({ name, systemMessage: name, model: "gpt-4o", provider, memory: false, tools });
        return [named("helper", [handoffTool("billing", { name: "pass" })]), named("billing"), named("sales", [])];
      },
    });
    const session = await app.session({ userId: "ada" });
    const schedule = uniqueId();
    await app.client.schedule(schedule, { ...NEVER_SOON, sessionId: session.id, userId: "ada" });
    await ask(session, "pass {}\nbook {}", "passed");
    await session.handOff("sales");
    await ask(session, "Who?", "who");
    expect((await (await session.turn("who").regenerate()).result()).response).toBe("sales");
    const run = await runOnce(app.client, schedule);
    expect((await (await session.turn(run.id).regenerate()).result()).response).toBe("Re: Report.");
    await session.pause();
    await session.reply("Ring me on 555-0100.");
    await session.addMessages([{ role: "user", content: "A note on Ada" }]);
    await session.close();
    const db = await openDatabase(app.settings.databaseUrl);
    await pruneEvents(db, session.id, new Date(Date.now() + 60_000));
    await db.close();
    expect((await session.info()).prunedUpTo).toBeGreaterThan(0);

    expect(await session.rewind("passed")).toEqual({ acted: [{ tool: "book", input: {}, compensated: true }] });

    expect([undone, await said(session)]).toEqual([["B-1"], []]);
    expect(await session.info()).toMatchObject({ assistant: "helper", paused: true });
    expect(await session.turn("who").request(0)).toMatchObject({ messages: { 0: { content: "sales" }, length: 8 } });
    await session.resume();
    expect(await ask(session, "Who?")).toBe("helper");
    expect(await app.client.getSchedule(schedule)).toMatchObject({ lastRun: { turnId: run.id } });
    expect((await runOnce(app.client, schedule)).response).toBe("Re: Report.");
    const lines = (await collect(app.client.user("ada").export())).map((line) => JSON.parse(line));
    expect(lines.filter(({ type }) => type === "takenBack.message").slice(-2)).toMatchObject([
      { source: "person", message: { content: "Ring me on 555-0100." } },
      { source: "edit", message: { content: "A note on Ada" } },
    ]);
  });
});
