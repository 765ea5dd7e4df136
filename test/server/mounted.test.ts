import { once } from "node:events";
import { sharedClient } from "everloop/client";
import { createApp, nodeHandler } from "everloop/server";
import { fails, stalls } from "everloop/testing";
import express from "express";
import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { startApp } from "../support/app.js";
import { openPage, versions } from "./chat-page.js";
import { callerOf, listen, readFrames } from "./support.js";

test("results, failures and streams arrive whole through @hono/node-server on its defaults", async () => {
  const app = await startApp({ model: ["Hello.", fails(400, "No.")] });
  const builtIn = Response;
  const url = await listen(new Hono().route("/assistant", createApp(app.client, { authorize: () => true })));
  const api = callerOf(`${url}/assistant`);
  const { id } = await api.post("/sessions", { assistant: "helper" });
  const send = (turnId: string) => api.call("POST", `/sessions/${id}/messages?wait=true`, { id: turnId, text: "Hi" });

  expect(Response).not.toBe(builtIn);
  expect(await send("a")).toMatchObject({ status: 200, body: { id: "a", response: "Hello." } });
  expect(await send("b")).toMatchObject({ status: 502, body: { id: "b", error: { code: "PROVIDER_BAD_REQUEST" } } });
  expect(await api.call("GET", "/sessions/none")).toMatchObject({
    status: 404,
    body: { error: { code: "SESSION_NOT_FOUND" } },
  });
  const frames = await readFrames(
    await api.send("GET", `/sessions/${id}/events`),
    ({ type }) => type === "turn.finished",
  );
  expect(frames.at(-1)?.data).toMatchObject({ response: "Hello." });
});

test.each([
  ["alone", []],
  ["behind express.json()", [express.json()]],
  ["behind express.raw()", [express.raw({ type: "*/*" })]],
])("in Express, %s, bodies arrive, replies stream, and authorize sees the middleware's user", async (_, parsers) => {
  const app = await startApp({ model: ["Hello.", stalls("Slow")] });
  const everloop = createApp(app.client, { authorize: (_request, incoming) => ({ userId: incoming.user }) });
  const server = express()
    .use(...parsers, (request, _response, next) => {
      request.user = "ann";
      next();
    })
    .use("/assistant", nodeHandler(everloop))
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/assistant`;
  const post = (path: string, body?: object) =>
    callerOf(url).call("POST", path, body, { headers: { "content-type": "application/json" } });

  const { id, userId } = (await post("/sessions", { assistant: "helper" })).body;
  expect(userId).toBe("ann");
  expect((await post(`/sessions/${id}/messages?wait=true`, { text: "Grüß 👋" })).body).toMatchObject({
    response: "Hello.",
  });
  expect(app.model.requests[0]?.userText).toBe("Grüß 👋");
  expect((await post(`/sessions/${id}/cancel`)).status).toBe(204);
  expect((await fetch(`${url}/console`)).status).toBe(200);

  const page = await openPage(versions[0].sdk, url, { id, query: { cancelOnDisconnect: "true" } });
  void page.chat.sendMessage({ text: "More" });
  await page.shows("Slow");
  await page.chat.stop();
  await app.model.requests[1]?.closed;
});

test("under a base path, an app with a shared client connects at its first request, and only once", async () => {
  const { settings } = await startApp();
  let asked = 0;
  const everloop = createApp(
    () => {
      asked++;
      return sharedClient({ ...settings });
    },
    { basePath: "/api", authorize: () => true },
  );
  expect(asked).toBe(0);

  expect(await (await everloop.request("/api/v1/sessions")).json()).toEqual({ items: [], next: null });
  expect((await everloop.request("/api/console")).status).toBe(200);
  const client = await sharedClient(settings);
  onTestFinished(() => client.close());
  expect(await sharedClient({ ...settings })).toBe(client);
});
