import type { Message } from "everloop";
import { calls, says } from "everloop/testing";
import { expect, test } from "vitest";
import { collect, gate, startApp, tool, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";

const user = (content: string): Message => ({ role: "user", content });
const assistant = (content: string): Message => ({ role: "assistant", content });
const call: Message = {
  role: "assistant",
  content: null,
  tool_calls: [{ id: "c1", type: "function", function: { name: "look", arguments: "{}" } }],
};
const result: Message = { role: "tool", tool_call_id: "c1", content: "seen" };

test.each(dialects)("the history can be replaced and added to at either end, on %s", async (dialect) => {
  const app = await startApp({ dialect });
  const session = await app.session();
  await session.processMessage("Forget this");

  await session.setHistory([user("b\0\ud83d"), call, result]);
  await session.addMessages([assistant("c")]);
  await session.addMessages([user("a"), assistant("日本語")], { at: "start" });

  const history = [user("a"), assistant("日本語"), user("b\uFFFD\uFFFD"), call, result, assistant("c")];
  expect(await session.getHistory()).toEqual(history);
  await session.processMessage("d");
  expect(app.model.requests[1]?.messages).toMatchObject([
    ...history.slice(0, 3),
    { role: "assistant" },
    ...history.slice(4),
    user("d"),
  ]);
});

test("an edit waits behind the running turn", async () => {
  const finish = gate();
  const app = await startApp({ model: [says("Reply.", { after: finish })] });
  const session = await app.session();
  await session.send("Hi");
  await app.model.waitForRequest(1);

  const edited = session.addMessages([user("Note")]);
  const queuedBehind = await session.send("Never mind");
  await queuedBehind.cancel();
  finish.open();
  await edited;

  expect(await session.getHistory()).toEqual([user("Hi"), assistant("Reply."), user("Note")]);
});

test("an edit that would orphan a call or a result is refused, naming the message", async () => {
  const session = await (await startApp()).session();
  await session.setHistory([user("kept")]);

  await expect(session.setHistory([user("a"), call, user("b")])).rejects.toThrow(/messages\[1\].*"c1"/);
  await expect(session.addMessages([user("a"), result])).rejects.toThrow(/messages\[1\].*"c1"/);
  await expect(session.addMessages([{ role: "robot" } as never])).rejects.toMatchObject({ code: "INVALID_HISTORY" });
  expect(await session.getHistory()).toEqual([user("kept")]);
});

test.each(dialects)("a fork goes its own way from the chosen turn, on %s", async (dialect) => {
  const app = await startApp({ dialect, model: ({ userText }) => `Re: ${userText}` });
  const session = await app.session({ userId: "ann", env: { seat: "12A" } });
  const first = await session.processMessage("a");
  await session.processMessage("b");

  const fork = await session.fork(uniqueId(), { afterTurn: first.id });
  await fork.processMessage("c");

  expect((await fork.getHistory()).map(({ content }) => content)).toEqual(["a", "Re: a", "c", "Re: c"]);
  expect((await fork.turns()).map(({ message }) => message)).toEqual(["a", "c"]);
  expect([fork.userId, await fork.getEnv()]).toEqual(["ann", { seat: "12A" }]);
  expect(await session.getHistory()).toHaveLength(4);
  await expect(session.fork(fork.id)).rejects.toMatchObject({ code: "SESSION_CONFLICT" });
});

test("an export imports whole into another database, also after Windows has saved it", async () => {
  const setting = { assistant: { tools: [tool("look", () => "line\u2028one")] } };
  const source = await (await startApp({ ...setting, model: [calls("look"), "Seen."] })).session();
  const { id } = await source.processMessage("Look");
  const lines = await collect(source.export());
  const target = await startApp({ ...setting, dialect: dialects.at(-1) });

  const copy = await target.client.importSession(`\uFEFF${lines.join("\r\n")}\r\n\r\n`, { id: uniqueId() });

  const marked = lines.map((line) => line.replace('"copiedFrom":null', `"copiedFrom":"${source.id}"`));
  expect((await collect(copy.export())).slice(1)).toEqual(marked.slice(1));
  expect(await copy.turn(id).result()).toEqual(await source.turn(id).result());
  await copy.processMessage("More");
  expect(target.model.requests[0]?.messages).toHaveLength(5);

  const refused = { code: "INVALID_HISTORY" };
  await expect(target.client.importSession(lines.slice(0, -1))).rejects.toMatchObject(refused);
  await expect(target.client.importSession(lines.toSpliced(2, 1))).rejects.toMatchObject(refused);
  await expect(target.client.importSession(lines.toSpliced(2, 1, "{oops"))).rejects.toThrow("line 3");
  expect(await target.client.listSessions()).toHaveLength(1);
});
