import { createApp } from "everloop/server";
import { fails } from "everloop/testing";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { startApp } from "../support/app.js";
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
