import { defineTool } from "everloop";
import { createApp } from "everloop/server";
import { calls } from "everloop/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { callerOf, listen } from "../server/support.js";
import { eventOf, startApp, uniqueId } from "../support/app.js";

test("a tenant's staff operate its sessions and reach nothing of another's, and its users only their own", async () => {
  const ship = defineTool({
    name: "ship",
    description: "Ships.",
    input: z.object({}),
    external: true,
    approver: "operator",
  });
  const { client, session: start } = await startApp({ model: () => calls("ship"), assistant: { tools: [ship] } });
  const access = {
    staff: { tenantId: "acme" },
    ada: { tenantId: "acme", userId: "ada" },
    loner: { userId: "loner" },
    slip: { tenantId: "acme", userId: undefined },
  };
  const authorize = (request: Request) => access[request.headers.get("authorization")?.slice(7) as "staff"];
  const url = await listen(createApp(client, { authorize }));
  const [staff, ada, loner, slip] = Object.keys(access).map((name) => callerOf(url, name));
  const statusOf = async (caller: typeof staff, method: string, path: string, body?: object) =>
    (await caller.call(method, path, body)).status;
  const [other, plain] = [await start({ tenantId: "globex", userId: "gus" }), await start()];
  await Promise.all(["acme", "globex"].map((tenantId) => start({ tenantId, userId: "both" })));
  await client.memory("preloaded").add("Lives in Oslo");
  const foreign = await eventOf(await other.send("Ship"), "approval.requested");
  await other.approve(foreign.approval.id);
  await eventOf(other, "call.requested");

  const { id } = await ada.post("/sessions", { assistant: "helper", title: "Parcel" });
  await ada.post(`/sessions/${id}/messages`, { text: "Ship" });
  const { approval } = await eventOf(await client.getSession(id), "approval.requested");
  expect((await staff.call("PATCH", `/sessions/${id}`, { metadata: { desk: 4 } })).body).toMatchObject({
    tenantId: "acme",
    title: "Parcel",
    metadata: { desk: 4 },
  });
  expect((await staff.get('/sessions?status=waiting&search=parc&metadata={"desk":4}')).items).toMatchObject([{ id }]);
  expect((await staff.get("/sessions")).items.map(({ tenantId }) => tenantId)).toEqual(["acme", "acme"]);
  expect((await staff.get("/approvals")).items).toMatchObject([{ id: approval.id }]);
  expect((await staff.get("/usage?by=tenant,user")).items).toMatchObject([{ tenant: "acme", user: "ada" }]);
  expect((await loner.get("/usage?by=user")).items).toEqual([]);
  expect(await staff.get("/status")).toMatchObject({ tenantId: "acme" });

  const [shared] = await client.listSessions({ userId: "both", tenantId: "acme" });
  const assistant = "helper";
  for (const [status, ...request] of [
    [403, ada, "POST", `/sessions/${id}/approvals/${approval.id}`, { approved: true }],
    [200, staff, "POST", `/sessions/${id}/approvals/${approval.id}`, { approved: true }],
    [200, ada, "PATCH", `/sessions/${id}`, { title: "Mine" }],
    [403, ada, "PATCH", `/sessions/${id}`, { metadata: { desk: 1 } }],
    [403, ada, "POST", "/sessions", { assistant, tenantId: "globex" }],
    [403, loner, "POST", "/sessions", { assistant, tenantId: "globex" }],
    [403, ada, "GET", "/usage?userId=gus"],
    [200, staff, "GET", "/users/ada/memory"],
    [200, staff, "POST", "/sessions", { assistant, id }],
    [200, staff, "POST", "/sessions", { assistant, id: uniqueId(), userId: "newcomer" }],
    [204, staff, "POST", `/sessions/${shared?.id}/pause`, {}],
    [403, staff, "POST", `/sessions/${shared?.id}/messages`, { text: "What do you know of me?" }],
    [404, staff, "GET", `/sessions/${other.id}`],
    [404, staff, "DELETE", `/sessions/${plain.id}`],
    [409, staff, "POST", "/sessions", { assistant, id: plain.id }],
    [403, staff, "POST", "/sessions", { assistant, userId: "gus" }],
    [403, staff, "POST", "/sessions", { assistant, id: "gus" }],
    [403, staff, "POST", "/sessions", { assistant, userId: "preloaded" }],
    [404, staff, "POST", `/calls/${foreign.approval.id}`, { result: 1 }],
    [403, staff, "GET", "/users/gus/memory"],
    [403, staff, "GET", "/users/both/memory"],
    [403, staff, "GET", "/sessions?tenantId=globex"],
    [403, staff, "GET", "/usage?tenantId=globex"],
    [403, staff, "GET", "/outbox"],
    [403, staff, "GET", "/schedules?tenantId=globex"],
    [403, staff, "POST", "/schedules", { id: "s", cron: "@daily", assistant, text: "Hi" }],
    [403, staff, "GET", "/users/gus/export"],
    [403, staff, "DELETE", "/users/both"],
    [403, ada, "DELETE", "/users/ada"],
    [403, ada, "PATCH", `/sessions/${id}`, { ttl: "never" }],
    [204, staff, "DELETE", "/users/newcomer"],
    [400, staff, "GET", "/sessions?metadata=desk"],
    [400, staff, "GET", "/usage?by=session"],
    [500, slip, "GET", "/sessions"],
  ] as [number, ...Parameters<typeof statusOf>][]) {
    expect(await statusOf(...request), JSON.stringify(request.slice(1))).toBe(status);
  }
});
