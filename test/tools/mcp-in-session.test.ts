import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { mcpTools } from "everloop/tools";
import { expect, test } from "vitest";
import { eventOf, startApp } from "../support/app.js";
import { temporaryFolder } from "../support/database.js";
import { FILESYSTEM, overHttp, overStdio } from "./mcp-servers.js";
import { asking, obedient, resultIn, use } from "./session-calls.js";

test("an MCP tool that writes waits for approval, and one that reads does not", async () => {
  const path = join(temporaryFolder(), "a.txt");
  await using tools = await mcpTools({
    name: "files",
    command: process.execPath,
    args: [FILESYSTEM, join(path, "..")],
    needsApproval: ({ readOnly }) => !readOnly,
  });
  const session = await (await startApp({ model: obedient, assistant: { tools } })).session();

  const turn = await session.send(asking(["files_write_file", { path, content: "hi" }]));
  const { approval } = await eventOf(turn, "approval.requested");
  expect(existsSync(path)).toBe(false);
  await session.approve(approval.id);
  await turn.result();

  expect(readFileSync(path, "utf8")).toBe("hi");
  expect(await use(session, "files_read_text_file", { path })).toBe("hi");
});

test.each([
  ["stdio", overStdio],
  ["Streamable HTTP", overHttp],
])("when a server on %s dies in a call, only a tool that is marked safe runs again", async (_transport, start) => {
  const server = await start();
  await using safe = await mcpTools({ name: "safe", ...server.options });
  const other = await start();
  await using once = await mcpTools({ name: "once", ...other.options, trustAnnotations: false });
  const session = await (await startApp({ model: obedient, assistant: { tools: [...safe, ...once] } })).session();

  async function interrupted(prefix: string, restart: () => Promise<void>) {
    const turn = await session.send(asking([`${prefix}_trigger-long-running-operation`, { duration: 3, steps: 30 }]));
    await eventOf(turn, "tool.progressed");
    await restart();
    const result = resultIn(await turn.result());
    return { result, attempts: (await turn.steps()).find(({ kind }) => kind === "tool")?.attempts };
  }

  expect(await interrupted("safe", server.restart)).toEqual({
    result: expect.stringMatching(/completed/),
    attempts: 2,
  });
  expect(await interrupted("once", other.restart)).toEqual({ result: expect.stringMatching(/unknown/), attempts: 1 });
  expect(await use(session, "once_echo", { message: "back" })).toBe("Echo: back");
});
