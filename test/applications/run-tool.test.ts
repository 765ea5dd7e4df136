import { defineTool, ToolError } from "everloop";
import { runTool } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { tool } from "../support/app.js";
import { freshDatabaseUrl } from "../support/database.js";

test("runTool reads the input as a model's, and gives the tool's own value, its progress and its env", async () => {
  const book = defineTool({
    name: "book",
    description: "Books.",
    input: z.object({ day: z.date(), seats: z.int().min(1).default(2) }),
    async *run({ day, seats }, { env, secrets, userId }) {
      yield "Looking";
      env.set("booked", seats);
      if (seats > 9) throw new ToolError("Too many.");
      return { day, seats: env.get("booked"), city: env.get("city"), userId, token: secrets.token };
    },
  });
  const [day, env, progress] = [new Date("2031-05-04"), { city: "Rome" }, [] as string[]];

  const result = await runTool(
    book,
    { day },
    { env, userId: "ada", secrets: { token: "t" }, progress: (text) => progress.push(text) },
  );

  expect(result).toEqual({ day, seats: 2, city: "Rome", userId: "ada", token: "t" });
  await expect(runTool(book, { day, seats: 10 }, { env })).rejects.toThrow(ToolError);
  await expect(runTool(book, { day, seats: 0 })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("seats"),
  });
  expect([env, progress]).toEqual([{ city: "Rome", booked: 2 }, ["Looking"]]);
  await expect(
    runTool(
      tool("hang", () => new Promise(() => {}), { timeout: 10 }),
      {},
    ),
  ).rejects.toThrow("timed out");
});

test("runTool commits only what succeeded or was checkpointed, and has a real memory", async () => {
  const databaseUrl = freshDatabaseUrl();
  const save = tool("save", async (_input, ctx) => {
    const insert = () => ctx.commit((tx) => tx.execute`INSERT INTO notes VALUES (${ctx.attempt})`);
    ctx.commit((tx) => tx.execute("CREATE TABLE IF NOT EXISTS notes (attempt INTEGER)"));
    insert();
    await ctx.checkpoint(1);
    insert();
    if (ctx.attempt === 1) throw new Error("Broke");
  });
  const read = tool("read", (_input, { query }) => query`SELECT attempt FROM notes`);
  const remember = tool("remember", async (_input, { memory }) => {
    await memory.add("Likes tea");
    return (await memory.search("tea")).length;
  });

  await expect(runTool(save, {}, { databaseUrl })).rejects.toThrow("Broke");
  expect(await runTool(save, {}, { databaseUrl, attempt: 2 })).toBe(1);
  expect(await runTool(read, {}, { databaseUrl })).toEqual([{ attempt: 1 }, { attempt: 2 }, { attempt: 2 }]);
  expect([await runTool(remember, {}), await runTool(remember, {})]).toEqual([1, 1]);
});

test("runTool gives a tool a workspace, whose changes are kept only if it succeeds", async () => {
  const files = { "a.txt": "One", "b.txt": "Two" };
  const merge = tool("merge", async (_input, { files, attempt }) => {
    await files.append("a.txt", await files.readText("b.txt"));
    await files.delete("b.txt");
    if (attempt === 1) throw new Error("Broke");
    return files.list();
  });

  await expect(runTool(merge, {}, { files })).rejects.toThrow("Broke");
  expect(await runTool(merge, {}, { files, attempt: 2 })).toMatchObject([{ path: "a.txt", size: 6 }]);
  expect(files).toEqual({ "a.txt": "OneTwo" });
});
