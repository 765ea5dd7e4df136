import { readFileSync } from "node:fs";
import { join } from "node:path";
import { mcpTools } from "everloop/tools";
import { describe, expect, test } from "vitest";
import { legalName } from "../../tools/mcp/tool-name.js";
import { temporaryFolder } from "../support/database.js";
import { call, named, toolError } from "./call.js";
import { FILESYSTEM, overHttp, overStdio } from "./mcp-servers.js";
import { expectAllToEnd } from "./processes.js";

const slowly = { duration: 100, steps: 1000 };

describe.each([
  ["stdio", overStdio],
  ["Streamable HTTP", overHttp],
])("server-everything over %s", (_transport, start) => {
  test("text, images, links, errors and progress all come through", async () => {
    await using tools = await mcpTools({ name: "all", ...(await start()).options });
    const reports: string[] = [];

    expect(named(tools, "all_get-sum")?.jsonSchema).toMatchObject({ type: "object", required: ["a", "b"] });
    expect(await call(named(tools, "all_get-sum"), { a: 2, b: 3 })).toBe("The sum of 2 and 3 is 5.");
    expect(await call(named(tools, "all_get-tiny-image"), {})).toContainEqual({
      type: "image_url",
      image_url: { url: expect.stringMatching(/^data:image\/png;base64,iVBOR/) },
    });
    expect(await call(named(tools, "all_get-resource-links"), { count: 1 })).toMatch(/\]\(demo:\/\//);
    await expect(call(named(tools, "all_get-sum"), { a: "two" })).rejects.toMatchObject(toolError(/expected number/i));
    await call(
      named(tools, "all_trigger-long-running-operation"),
      { duration: 0.3, steps: 3 },
      { progress: (text: string) => reports.push(text) },
    );
    expect(reports[0]).toBe("1 of 3");
  });

  test("calls after a restart of the server reconnect, and none is lost", async () => {
    const server = await start();
    await using tools = await mcpTools({ name: "all", ...server.options });

    await server.restart();

    const replies = await Promise.all(["a", "b"].map((message) => call(named(tools, "all_echo"), { message })));
    expect(replies).toEqual(["Echo: a", "Echo: b"]);
  });

  test("a call ends when it is cancelled or its server dies, and the next one works", async () => {
    const server = await start();
    await using tools = await mcpTools({ name: "all", ...server.options });
    const slow = named(tools, "all_trigger-long-running-operation");
    const cancel = new AbortController();
    let restarted: Promise<void> | undefined;

    const cancelled = call(slow, slowly, {
      signal: cancel.signal,
      progress: () => cancel.abort(new Error("cancelled")),
    });
    await expect(cancelled).rejects.toThrow("cancelled");
    await expect(call(slow, slowly, { progress: () => (restarted ??= server.restart()) })).rejects.toThrow(
      /did not finish the call/,
    );

    await restarted;
    expect(await call(named(tools, "all_echo"), { message: "back" })).toBe("Echo: back");
  });
});

test("server-filesystem's tools work, and only those that it marks as safe may run twice", async () => {
  const folder = temporaryFolder();
  const options = { name: "files", command: process.execPath, args: [FILESYSTEM, folder] };
  await using tools = await mcpTools({ ...options, needsApproval: ["move_file"] });
  await using distrusted = await mcpTools({ ...options, include: ["read_text_file"], trustAnnotations: false });

  await call(named(tools, "files_write_file"), { path: join(folder, "a.txt"), content: "héllo" });

  expect(readFileSync(join(folder, "a.txt"), "utf8")).toBe("héllo");
  await expect(call(named(tools, "files_read_text_file"), { path: join(folder, "b.txt") })).rejects.toMatchObject(
    toolError(/ENOENT/),
  );
  expect(tools.filter((tool) => tool.atMostOnce).map((tool) => tool.name)).toEqual([
    "files_edit_file",
    "files_move_file",
  ]);
  expect(tools.filter((tool) => tool.needsApproval).map((tool) => tool.name)).toEqual(["files_move_file"]);
  expect([...distrusted]).toMatchObject([{ name: "files_read_text_file", atMostOnce: true }]);
});

test("a server's key stays out of its results, and closing ends the server", async () => {
  const server = await overStdio();
  const tools = await mcpTools({ name: "all", ...server.options, env: { SERVICE_TOKEN: "tok-1234567890" } });

  expect(JSON.parse(await call(named(tools, "all_get-env"), {}))).toMatchObject({ SERVICE_TOKEN: "[redacted]" });
  await tools.close();

  await expectAllToEnd([server.pid()]);
  await expect(call(named(tools, "all_echo"), { message: "" })).rejects.toMatchObject(toolError(/was closed/));
});

test("when a server stays down, the model is told that the call was not made", async () => {
  const server = await overHttp();
  await using tools = await mcpTools({ name: "all", ...server.options });
  await server.stop();

  await expect(call(named(tools, "all_echo"), { message: "" })).rejects.toMatchObject(
    toolError(/was not made.*ECONNREFUSED/),
  );
});

test("wrong settings are reported at once, with the server's own words", async () => {
  const server = { name: "files", command: process.execPath };

  await expect(mcpTools({ ...server, args: ["-e", "console.error('Set API_HOST')"] })).rejects.toThrow(
    /It printed:\nSet API_HOST/,
  );
  await expect(mcpTools({ ...server, command: "everloop-no-such-program" })).rejects.toMatchObject({
    code: "INVALID_TOOL",
  });
  await expect(
    mcpTools({ ...server, args: [FILESYSTEM, temporaryFolder()], needsApproval: ["writeFile"] }),
  ).rejects.toThrow(/no tool "writeFile". Use: .*write_file/);
});

test("names become legal and stay distinct", () => {
  const long = "x".repeat(100);
  const names = ["a_b", "a.b", "a/b", "検索", "取得", `${long}1`, `${long}2`].map((tool) => legalName("srv", tool));

  expect(names[0]).toBe("srv_a_b");
  expect(new Set(names).size).toBe(names.length);
  for (const name of names) expect(name).toMatch(/^srv_[\w-]{1,60}$/);
});
