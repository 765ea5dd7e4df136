import { once } from "node:events";
import { createRequire } from "node:module";
import { serve } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { calls } from "everloop/testing";
import { mcpTools } from "everloop/tools";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { mendInputSchema } from "../../conversation/schema/mend-schema.js";
import { startApp, thenEcho } from "../support/app.js";
import { pdfOf } from "../support/pdf.js";
import { call, named, toolError } from "./call.js";

/** A stdio server that lists `tools`, answers a call with its own `result` argument, and ignores all else. */
function carelessServer(tools: unknown[]) {
  const program = `require("node:readline").createInterface(process.stdin).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = {
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
      "tools/list": { tools: ${JSON.stringify(tools)} },
      "tools/call": params?.arguments?.result ?? { content: [{ type: "text", text: String(process.pid) }] },
    }[method];
    if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  })`;
  return { name: "s", command: process.execPath, args: ["-e", program] };
}

test("a bad tool costs only itself, and a warning", async () => {
  await using tools = await mcpTools(
    carelessServer([
      { name: "good", description: null, annotations: null },
      { name: "scalar", inputSchema: { type: "string" } },
      { name: "dangling", inputSchema: { type: "object", properties: { a: { $ref: "#/$defs/A" } } } },
      null,
    ]),
  );

  expect(tools.map(({ name }) => name)).toEqual(["s_good"]);
  expect(tools.warnings).toEqual([
    expect.stringMatching(/"scalar".*its input is not an object/),
    expect.stringMatching(/"dangling".*refers to #\/\$defs\/A/),
    expect.stringContaining("it has no name"),
  ]);
});

test("whatever a server returns reaches the model, and one that ignores pings keeps its process", async () => {
  const outputSchema = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
  await using tools = await mcpTools(carelessServer([{ name: "act", inputSchema: { type: "object" }, outputSchema }]));
  const text = (...texts: string[]) => texts.map((text) => ({ type: "text", text }));
  const pid = await call(tools[0], {});

  for (const [result, expected] of [
    [{ content: text("2 rooms."), structuredContent: { rooms: ["A", "B"] } }, '2 rooms.\n{"rooms":["A","B"]}'],
    [{ content: text('{ "id": 7 }'), structuredContent: { id: 7 } }, '{ "id": 7 }'],
    [{ content: text("Saved."), structuredContent: { result: "Saved." } }, "Saved."],
    [{ content: text("a", "b"), structuredContent: { result: ["a", "b"] } }, "a\nb"],
    [{ structuredContent: [1, 2] }, "[1,2]"],
    [
      { structuredContent: [2 ** 62] },
      '["about 4.611686018427e+18 (past 2^53, so its exact digits could not be read)"]',
    ],
    [{ content: text("[4611686018427387905]"), structuredContent: [2 ** 62] }, "[4611686018427387905]"],
    [{ content: "plain", isError: null }, "plain"],
    [{ content: [{ type: "json", json: { a: 1 } }] }, '{"type":"json","json":{"a":1}}'],
  ]) {
    expect(await call(tools[0], { result })).toBe(expected);
  }
  expect(await call(tools[0], {})).toBe(pid);
});

test("a file in a result is stored as a file, and reaches the model", async () => {
  await using tools = await mcpTools(carelessServer([{ name: "get", inputSchema: { type: "object" } }]));
  const embedded = (uri: string, bytes: Uint8Array | string, mimeType?: string) => ({
    type: "resource",
    resource: { uri, mimeType, blob: Buffer.from(bytes).toString("base64") },
  });
  const pdf = pdfOf("The total is 42 euros.");
  const content = [
    embedded("file:///bills/May%20bill.pdf?v=2", pdf),
    embedded("notes://1", "Grüße", "text/plain"),
    { type: "audio", mimeType: "audio/wav", data: "AAE=" },
    { type: "image", mimeType: "image/tiff", data: "AAE=" },
  ];
  const app = await startApp({
    model: thenEcho(calls("s_get", { result: { content } })),
    assistant: { tools: [...tools] },
  });
  const session = await app.session();

  const { response } = await session.processMessage("Go");

  expect(response).toMatch(/Grüße.*audio.wav.*cannot read it/s);
  expect(JSON.stringify(app.model.requests[1]?.messages)).toContain(Buffer.from(pdf).toString("base64"));
  const file = (filename: string, file_data: string) => ({ type: "file", file: { filename, file_data } });
  expect((await session.getHistory())[2]?.content).toEqual([
    file("May bill.pdf", `data:application/pdf;base64,${Buffer.from(pdf).toString("base64")}`),
    { type: "text", text: "notes://1:\nGrüße" },
    file("file.wav", "data:audio/wav;base64,AAE="),
    file("image", "data:image/tiff;base64,AAE="),
  ]);
});

const string = { type: "string" };
const object = (properties: object, ...required: string[]) => ({
  type: "object",
  properties,
  ...(required.length > 0 && { required }),
});

test.each([
  [
    "arrays without items, at any depth",
    object({ a: { anyOf: [{ type: ["array", "null"] }] }, type: { type: "array", items: { type: "array" } } }),
    object({
      a: { anyOf: [{ type: ["array", "null"], items: {} }] },
      type: { type: "array", items: { type: "array", items: {} } },
    }),
  ],
  [
    "older spellings",
    { properties: { a: { type: "str", required: true }, b: "int", c: { type: "array", items: [string] } } },
    object({ a: string, b: { type: "integer" }, c: { type: "array", prefixItems: [string], items: {} } }, "a"),
  ],
  [
    "a union at its root",
    {
      oneOf: [object({ op: { const: "get" }, id: string }, "op", "id"), { $ref: "#/$defs/All" }, { type: "null" }],
      $defs: { All: object({ op: { const: "all" } }, "op") },
    },
    {
      ...object({ op: { anyOf: [{ const: "get" }, { const: "all" }] }, id: string }, "op"),
      description: 'Give one of these sets of arguments: (op="get", id) or (op="all").',
      $defs: { All: object({ op: { const: "all" } }, "op") },
    },
  ],
  [
    "an intersection at its root",
    { allOf: [object({ a: string }, "a"), object({ b: string }, "b")] },
    object({ a: string, b: string }, "a", "b"),
  ],
])("a schema with %s becomes one that providers accept", (_form, given, mended) => {
  expect(mendInputSchema(given)).toEqual(mended);
});

test("a root whose references multiply is refused, not expanded", () => {
  const twice = (level: number) => ({ allOf: [0, 1].map(() => ({ $ref: `#/$defs/${level + 1}` })) });
  const $defs = { ...Array.from({ length: 40 }, (_, level) => twice(level)), 40: object({}) };

  expect(() => mendInputSchema({ $ref: "#/$defs/0", $defs })).toThrow("too many branches");
});

test("a stdio server that speaks only the revision of 2026-07-28 works, call after call", async () => {
  const path = (name: string) => JSON.stringify(createRequire(import.meta.url).resolve(name));
  const program = `require(${path("@modelcontextprotocol/server/stdio")}).serveStdio(() => {
    const server = new (require(${path("@modelcontextprotocol/server")}).McpServer)({ name: "s", version: "1" });
    server.registerTool("pid", {}, () => ({ content: [{ type: "text", text: String(process.pid) }] }));
    return server;
  }, { legacy: "reject" })`;
  await using tools = await mcpTools({ name: "s", command: process.execPath, args: ["-e", program] });

  const pid = await call(named(tools, "s_pid"), {});

  expect(pid).toMatch(/^\d+$/);
  expect(await call(named(tools, "s_pid"), {})).toBe(pid);
});

test("each user calls an HTTP server of that revision with their own headers, which stay out of results", async () => {
  const handler = createMcpHandler(
    () => {
      const server = new McpServer({ name: "s", version: "1" });
      server.registerTool("who", { inputSchema: z.object({}) }, (_input, { http }) => {
        const [user, credential] = ["x-user", "x-access"].map((name) => http.req.headers.get(name));
        return { content: [{ type: "text", text: `${user} ${credential.length} ${credential}` }] };
      });
      return server;
    },
    { legacy: "reject" },
  );
  const server = serve({ fetch: handler.fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  await using tools = await mcpTools({
    name: "s",
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    headers: ({ userId = "service", secrets }) => ({ "x-user": userId, "x-access": secrets.access ?? "" }),
  });
  const app = await startApp({ model: thenEcho(calls("s_who")), assistant: { tools: [...tools] } });
  const ask = async (userId: string, access: string) =>
    (await (await app.session({ userId })).processMessage("Who?", { secrets: { access } })).response;

  expect(await Promise.all([ask("ada", "ada-0123456"), ask("bob", "bob-0123456789")])).toEqual([
    "ada 11 [redacted]",
    "bob 14 [redacted]",
  ]);
  await expect(call(tools[0], {}, { userId: "eve", secrets: { access: "a\r\nx-user: ada" } })).rejects.toMatchObject(
    toolError(/was not made.*no valid value for x-access/),
  );
});
