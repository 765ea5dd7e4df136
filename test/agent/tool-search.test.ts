import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { businessTools } from "../../bench/context/business-tools.js";
import { eventOf, startApp, tool } from "../support/app.js";
import { asking, obedient, use } from "../tools/session-calls.js";

const namesIn = ({ tools }) => tools.map(({ name }) => name);
const callsIn = (messages) => messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function));

test("past 128 tools the model gets a fixed pair, and approvals, hooks, effects and the timeline see the real tool", async () => {
  const seen = [];
  const input = z.object({ orderId: z.string().describe("From the receipt"), cents: z.int() });
  const run = ({ orderId }, { env }) => env.set("refunded", orderId) ?? "Sent back.".padEnd(200_000, " x");
  const refund = tool("returnMoney", run, { input, needsApproval: true, description: "Refunds a payment." });
  const hooks = {
    beforeTool: ({ tool, input }) => void seen.push([tool, input]),
    afterModel: ({ message }) => void seen.push(...callsIn([message]).map(({ name }) => name)),
  };
  const app = await startApp({
    api: "responses",
    model: [
      calls("search_tools", { query: "refunding money", limit: 1 }),
      calls("call_tool", { name: "returnMoney", input: { orderId: "A7" } }),
      calls("call_tool", '{"name":"returnMoney","input":{"orderId":12345678901234567891,"cents":900}}'),
      "Done.",
      "Hello.",
    ],
    assistant: { tools: [...businessTools(), refund], hooks },
  });
  const session = await app.session();
  const turn = await session.send("Refund it");
  const { approval } = await eventOf(turn, "approval.requested");
  await session.approve(approval.id);
  await turn.result();
  app.assistant.addTool(tool("newcomer", () => ""));
  await session.processMessage("Hi");

  const real = { orderId: "12345678901234567891", cents: 900 };
  const { requests } = app.model;
  expect(approval).toMatchObject({ tool: "returnMoney", input: real });
  expect(await session.getEnv()).toEqual({ refunded: real.orderId });
  expect(seen).toEqual(expect.arrayContaining(["returnMoney", ["returnMoney", real]]));
  expect(JSON.stringify([seen, await turn.steps(), await session.getHistory()])).not.toContain("call_tool");
  expect(requests[3].toolResults).toEqual([
    JSON.stringify({ tools: [{ name: "returnMoney", description: refund.description, input: refund.jsonSchema }] }),
    expect.stringMatching(/arguments are not valid.*cents/),
    expect.stringContaining("call read_result"),
  ]);
  expect(callsIn(requests[4].messages).at(-1)).toEqual({
    name: "call_tool",
    arguments: JSON.stringify({ name: "returnMoney", input: real }),
  });
  expect(namesIn(requests[0])).toEqual(["search_tools", "call_tool"]);
  expect(new Set(requests.map(({ body }) => JSON.stringify(body.tools))).size).toBe(1);
  const all = businessTools().map(({ name, description, jsonSchema }) => ({
    name,
    description,
    parameters: jsonSchema,
  }));
  expect(JSON.stringify(requests[0].tools).length).toBeLessThan(JSON.stringify(all).length * 0.1);
});

test("kept tools stay in the list, the pair gives way to a tool's name, and a mistaken call is explained", async () => {
  const [clock, own] = [tool("clock", () => "noon"), tool("search_tools", () => "hammers")];
  const tools = [clock, own, ...businessTools().slice(0, 20), tool("export", () => "later", { background: true })];
  const app = await startApp({ model: obedient, assistant: { tools, toolSearch: { keep: [clock] } } });
  const session = await app.session();

  const { response } = await session.processMessage(
    asking(
      ["call_tool", { name: "search_tools", input: "{}" }],
      ["call_tool", { name: "list_background_calls" }],
      ["search_tools"],
      ["call_tool", { name: "get_invoices" }],
      ["call_tool", { name: "clock", arguments: {} }],
      ["nothing"],
      ["search_tools_", { query: "" }],
    ),
  );
  expect(JSON.parse(response)).toEqual([
    "hammers",
    "[]",
    "hammers",
    expect.stringMatching(/no tool named "get_invoices". Similar: get_invoice,/),
    expect.stringMatching(/not valid.*arguments/),
    expect.stringContaining("Use one of: search_tools_, call_tool, clock."),
    expect.stringMatching(/^The tools are: search_tools, .*read_result\.$/),
  ]);
  expect((await use(session, "search_tools_", { query: "removing customers" })).tools[0].name).toBe("delete_customer");
});

test.for([
  [128, undefined, 128],
  [150, false, 150],
  [3, true, 2],
])("of %i tools, with toolSearch %s, a request lists %i", async ([count, toolSearch, listed]) => {
  const app = await startApp({ assistant: { tools: businessTools().slice(0, count), toolSearch } });
  await (await app.session()).processMessage("Hi");
  expect(app.model.requests[0].tools).toHaveLength(listed);
});
