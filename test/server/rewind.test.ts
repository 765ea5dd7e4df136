import { HttpAgent } from "@ag-ui/client";
import { createApp } from "everloop/server";
import { calls, type ScriptedRequest } from "everloop/testing";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { said } from "../rewind/support.js";
import { startApp, tool, uniqueId } from "../support/app.js";
import { callerOf, listen } from "./support.js";

async function startSite() {
  let replies = 0;
  const undone: unknown[] = [];
  const book = tool("book", () => "7", {
    compensate: (_input, result, { secrets }) => undone.push([result, secrets.token]),
  });
  const model = ({ userText, step }: ScriptedRequest) =>
    userText === "Book" && step === 0 ? calls("book") : `Reply ${++replies}`;
  const app = await startApp({ model, assistant: { tools: [book], systemMessage: "Never tell." } });
  const authorize = (request: Request) =>
    request.headers.get("authorization") === "Bearer staff" || { userId: "ann", secrets: { token: "sesame-1234" } };
  const url = await listen(new Hono().route("/", createApp(app.client, { authorize })));
  return { app, url, undone, ann: callerOf(url, "ann"), staff: callerOf(url, "staff") };
}

test("a user edits, regenerates, rewinds and rates over HTTP, and only staff read a request", async () => {
  const { app, ann, staff, undone } = await startSite();
  const { id } = await ann.post("/sessions", { assistant: "helper" });
  const turns = `/sessions/${id}/turns`;
  await ann.post(`/sessions/${id}/messages?wait=true`, { text: "Hi", id: "m1" });

  const edited = await ann.post(`${turns}/m1/edit?wait=true`, { text: "Book" });
  expect(await ann.get(`${turns}/${edited.id}/rewind`)).toEqual({
    turnIds: [edited.id],
    acted: [{ tool: "book", input: {}, undoable: true }],
  });
  expect(await ann.post(`${turns}/${edited.id}/regenerate?wait=true`, { id: "m2" })).toMatchObject({
    id: "m2",
    response: "Reply 3",
  });
  expect(await ann.call("POST", `${turns}/m1/edit`, { text: "Other" })).toMatchObject({
    status: 409,
    body: { error: { code: "TURN_TAKEN_BACK" } },
  });

  await ann.post(`${turns}/m2/feedback`, { score: 0, by: "the boss" });
  expect(await staff.get(`${turns}/m2`)).toMatchObject({ feedback: { score: 0, by: "ann" } });
  expect((await ann.call("GET", `${turns}/m2/request`)).status).toBe(403);
  expect((await staff.get(`${turns}/m2/request?step=1`)).messages).toEqual(app.model.requests.at(-1)?.messages);

  await staff.post(`/sessions/${id}/pause`, {});
  expect((await ann.call("POST", `${turns}/m2/rewind`)).status).toBe(403);
  await staff.post(`/sessions/${id}/resume`, {});
  expect(await ann.post(`${turns}/m2/rewind`)).toEqual({ acted: [{ tool: "book", input: {}, compensated: true }] });
  expect(undone).toEqual([1, 2].map(() => ["7", "sesame-1234"]));
  expect(await staff.get("/sessions")).toMatchObject({ items: [{ status: "idle", lastTurn: null }] });
});

test("an AG-UI front end edits a message under its id or a new one, and regenerates once for each run", async () => {
  const { app, url } = await startSite();
  const agent = new HttpAgent({ url: `${url}/v1/ag-ui/helper`, threadId: uniqueId() });
  async function run(id: string, content: string, options: Parameters<HttpAgent["runAgent"]>[0] = {}) {
    agent.setMessages([{ id, role: "user", content }]);
    await agent.runAgent(options);
    const stored = await said(await app.client.getSession(agent.threadId));
    expect(agent.messages.map(({ content }) => content)).toEqual(stored);
    return stored;
  }
  const again = { runId: "r", forwardedProps: { regenerate: true } };

  await run("a", "One");
  expect(await run("a", "Two")).toEqual(["Two", "Reply 2"]);
  expect(await run("a", "Two")).toEqual(["Two", "Reply 2"]);
  expect([await run("a", "Two", again), await run("a", "Two", again)]).toEqual([1, 2].map(() => ["Two", "Reply 3"]));
  expect(await run("b", "Three", { forwardedProps: { replaces: "a" } })).toEqual(["Three", "Reply 4"]);
});
