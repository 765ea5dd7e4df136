import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { connect } from "everloop/client";
import { createApp, serve } from "everloop/server";
import { calls } from "everloop/testing";
import { Hono } from "hono";
import { expect, onTestFinished, test, vi } from "vitest";
import { eventOf, startApp, uniqueId } from "../support/app.js";
import { temporaryFolder } from "../support/database.js";
import { refund } from "./refunds.js";
import { callerOf, listen, startServer } from "./support.js";

type Document = { paths: Record<string, Record<string, { operationId: string }>> };

/** Read from the document, so that a new route is tested without anyone's remembering to. */
function operationsOf({ paths }: Document, values: Record<string, string>) {
  return Object.entries(paths).flatMap(([template, methods]) =>
    Object.entries(methods).map(([method, { operationId }]) => ({
      name: operationId,
      method: method.toUpperCase(),
      path: template.replaceAll(/{(\w+)}/g, (_, name) => values[name] ?? expect.unreachable(`No value for ${name}`)),
    })),
  );
}

test("one user's token reaches no other's session or memory on any route, and no token reaches nothing", async () => {
  const app = await startApp({ model: [calls("refund", { order: "secret" })], assistant: { tools: [refund] } });
  const grants = { "Bearer ann": { userId: "ann" }, "Bearer bob": { userId: "bob", assistants: ["helper"] } };
  const authorize = (request: Request) => grants[request.headers.get("authorization") as keyof typeof grants];
  const url = `${await listen(new Hono().route("/assistant", createApp(app.client, { authorize })))}/assistant`;
  const [ann, bob, stranger] = [callerOf(url, "ann"), callerOf(url, "bob"), callerOf(url, "eve")];

  const { id } = await ann.post("/sessions", { assistant: "helper" });
  await ann.post(`/sessions/${id}/messages`, { text: "A secret", id: "m" });
  const session = await app.client.getSession(id);
  const { approval } = await eventOf(session, "approval.requested");
  const memory = await ann.post("/users/ann/memory", { content: "A secret" });
  const before = await session.info();
  expect(before.userId).toBe("ann");

  const values = {
    id,
    turnId: "m",
    approvalId: approval.id,
    userId: "ann",
    memoryId: memory.id,
    assistant: "helper",
    subscriber: "crm",
    callId: approval.id,
    path: "notes.md",
  };
  const bodies: Record<string, object> = {
    startSession: { assistant: "helper", id },
    sendMessage: { text: "Hi" },
    completeCall: { result: "Planted" },
    handOff: { assistant: "helper" },
    reply: { text: "Planted" },
    updateSession: { title: "Planted" },
    saveSchedule: { id: "s", cron: "0 9 * * *", assistant: "helper", text: "Hi", sessionId: id },
    updateSchedule: { text: "Planted" },
    editTurn: { text: "Planted" },
    giveFeedback: { score: 1 },
    decideApproval: { approved: true },
    addMemory: { content: "Planted" },
    updateMemory: { content: "Planted" },
    chat: { id, message: { id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] } },
    runAgent: { threadId: id, runId: "r", messages: [{ id: "m", role: "user", content: "A secret" }] },
  };
  const ofOthers: Record<string, number> = {
    getStatus: 200,
    listSessions: 200,
    listApprovals: 200,
    countApprovals: 200,
    listSchedules: 200,
    getUsage: 200,
    saveSchedule: 403,
    startSession: 409,
    runAgent: 409,
    chat: 409,
    loadChat: 200,
    resumeChat: 204,
  };
  const document = await ann.get("/openapi.json");
  for (const { name, method, path } of operationsOf(document, values)) {
    const answer = await bob.call(method, path, bodies[name]);
    expect(answer.status, name).toBe(ofOthers[name] ?? (/^\/(users|outbox)/.test(path) ? 403 : 404));
    expect(JSON.stringify(answer.body ?? null), name).not.toMatch(/secret|"ann"/);
    expect((await stranger.call(method, path, bodies[name])).status, name).toBe(401);
  }

  // Nor do Ann's ids work below a session and a user that are Bob's own.
  const own = await bob.post("/sessions", { assistant: "helper" });
  const below = operationsOf(document, { ...values, id: own.id, userId: "bob" });
  for (const { name, method, path } of below.filter(({ path }) => /.\/(turns|approvals|memory)\//.test(path))) {
    expect((await bob.call(method, path, bodies[name])).status, name).toBe(name === "getRequest" ? 403 : 404);
  }
  expect((await bob.get(`/approvals?id=${approval.id}`)).items).toEqual([]);
  expect([await ann.get("/approvals/count"), await bob.get("/approvals/count")]).toEqual([
    { pending: 1 },
    { pending: 0 },
  ]);
  expect((await bob.call("GET", "/sessions?userId=ann")).status).toBe(403);
  expect((await bob.call("POST", "/sessions", { assistant: "helper", userId: "ann" })).status).toBe(403);
  expect((await bob.call("POST", "/ag-ui/helper?userId=ann", bodies.runAgent)).status).toBe(403);
  expect((await bob.call("POST", "/sessions", { assistant: "admin" })).status).toBe(403);
  const internal = `/sessions/${(await app.client.startSession("admin", uniqueId(), { userId: "bob" })).id}`;
  expect((await bob.call("GET", internal)).status).toBe(200);
  expect((await bob.call("POST", `${internal}/messages`, { text: "Hi" })).status).toBe(403);
  expect((await bob.call("POST", `${internal}/fork`)).status).toBe(403);
  expect((await bob.call("POST", `/sessions/${own.id}/fork`, { id })).status).toBe(409);
  expect((await bob.get(`/users/bob/memory?sessionId=${id}`)).items).toEqual([]);
  // A session's user defaults to its id, but not for a confined caller.
  const named = uniqueId("ann");
  expect((await bob.post("/sessions", { assistant: "helper", id: named })).userId).toBe("bob");

  expect(await session.info()).toMatchObject({ ...before, updatedAt: expect.any(String) });
  expect(await session.memory.list()).toMatchObject([{ content: "A secret" }]);
});

test("bad requests get a 4xx with a code and the cause, and none reads a file or renders a template", async () => {
  const app = await startApp();
  const api = await startServer(app.client, { maxBodyBytes: 100_000 });
  const session = await app.session();
  const path = `/sessions/${session.id}`;
  const image = join(temporaryFolder(), "private.png");
  writeFileSync(image, Buffer.from("89504e470d0a1a0a", "hex"));
  const run = (value: string) => ({
    threadId: session.id,
    runId: "r",
    messages: [{ id: "m", role: "user", content: [{ type: "image", source: { type: "url", value } }] }],
  });

  const refusals: [line: string, body: unknown, status: number, cause: RegExp][] = [
    [`POST ${path}/messages`, '{"text":', 400, /not JSON/],
    [`POST ${path}/messages`, Buffer.from('{"text":"caf\xe9"}', "latin1"), 400, /UTF-8/],
    [`POST ${path}/messages`, "null", 400, /expected object/],
    [`POST ${path}/messages`, { text: 7 }, 400, /text: .*string/],
    [`POST ${path}/messages`, { text: " " }, 400, /empty/],
    [`POST ${path}/messages`, { text: "Hi", mode: "now" }, 400, /mode/],
    [`POST ${path}/messages`, { text: "Hi", userTemplate: "{{ 6 * 7 }}" }, 400, /userTemplate/],
    [`POST ${path}/messages`, { imageUrl: image }, 400, /http\(s\) URL/],
    [`POST ${path}/messages`, { imageUrl: pathToFileURL(image).href }, 400, /http\(s\) URL/],
    [`POST ${path}/messages`, `{"text":"Hi","schema":${'{"a":'.repeat(15_000)}1${"}".repeat(15_001)}`, 400, /schema/],
    [`POST ${path}/messages`, { text: "x".repeat(100_000) }, 413, /over 100000 bytes/],
    ["POST /ag-ui/helper", run(image), 400, /http\(s\)/],
    ["POST /sessions", { assistant: "helper", env: { role: "admin" } }, 400, /env/],
    ["POST /sessions", { assistant: "helper", id: ".." }, 400, /No URL/],
    ["GET /sessions?limit=0", undefined, 400, /limit/],
    ["GET /sessions?after=x", undefined, 400, /after/],
    ["GET /sessions/%00", undefined, 400, /session id/],
    ["GET /sessions/%E0%A4", undefined, 404, /no session/],
    [`GET ${path}/events?after=-1`, undefined, 400, /after/],
    [`GET ${path}/events?after=999`, undefined, 400, /not reached/],
    ["GET /nothing", undefined, 404, /no route/],
  ];
  for (const [line, body, status, cause] of refusals) {
    const [method = "", target = ""] = line.split(" ");
    const error = { code: expect.any(String), message: expect.stringMatching(cause) };
    expect(await api.call(method, target, body), `${line} ${cause}`).toEqual({ status, body: { error } });
  }
  const unannounced = new Blob(["x".repeat(200_000)]).stream();
  const chunked = await api.call("POST", `${path}/messages`, undefined, { body: unannounced, duplex: "half" });
  expect(chunked.body.error.code).toBe("TOO_LARGE");
  expect(await session.turns()).toEqual([]);

  await api.post(`${path}/messages?wait=true`, '\uFEFF{"text":"{{ 6 * 7 }}"}\r\n');
  expect(app.model.requests[0]?.messages.at(-1)?.content).toBe("{{ 6 * 7 }}");
});

async function clientInNewHome() {
  const client = await connect({ home: temporaryFolder() });
  onTestFinished(() => client.close());
  return client;
}

test("pages of another origin are refused unless it is listed", async () => {
  const api = await startServer(await clientInNewHome(), { allowedOrigins: ["https://App.example.com/"] });
  const from = async (method: string, headers: Record<string, string>) => {
    const response = await api.send(method, "/sessions", undefined, { headers });
    return [response.status, response.headers.get("access-control-allow-origin")];
  };
  const listed = "https://app.example.com";
  expect(await from("OPTIONS", { origin: listed, authorization: "" })).toEqual([204, listed]);
  expect(await from("GET", { origin: listed })).toEqual([200, listed]);
  expect(await from("GET", { origin: listed, authorization: "" })).toEqual([401, listed]);
  expect(await from("GET", { origin: api.url })).toEqual([200, null]);
  expect(await from("GET", { origin: "https://proxy.example.com", "sec-fetch-site": "same-origin" })).toEqual([
    200,
    null,
  ]);
  expect(await from("POST", { origin: "https://other.example.com" })).toEqual([403, null]);
  expect(await from("POST", { origin: "null" })).toEqual([403, null]);
});

test("the server listens on loopback, and keeps a private token in the home folder unless one is set", async () => {
  const client = await clientInNewHome();
  const file = join(client.home, "token");
  const statusWith = async (token: () => string) => {
    await using server = await serve(client, { port: 0 });
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(await (await fetch(`${server.url}/readyz`)).text()).toBe("ok\n");
    expect((await fetch(`${server.url}/v1/sessions`)).status).toBe(401);
    return (await callerOf(server.url, token()).call("GET", "/sessions")).status;
  };
  expect(await statusWith(() => readFileSync(file, "utf8").trim())).toBe(200);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  writeFileSync(file, "\uFEFFedited-by-hand\r\n");
  expect(await statusWith(() => "edited-by-hand")).toBe(200);

  vi.stubEnv("EVERLOOP_TOKEN", "from-the-environment");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await statusWith(() => "from-the-environment")).toBe(200);
  expect(await statusWith(() => "edited-by-hand")).toBe(401);
  await expect(serve(client, { port: 0, token: "" })).rejects.toMatchObject({ code: "INVALID_SETTINGS" });
  const port = Number(new URL((await startServer(client)).url).port);
  await expect(serve(client, { port })).rejects.toThrow(/Choose another port/);
});

test("an authorize function that fails or returns no user admits nobody, and its error stays in the log", async () => {
  const client = await clientInNewHome();
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  for (const authorize of [() => ({ userId: undefined }), () => "ann", () => Promise.reject(new Error("key-123"))]) {
    const response = await createApp(client, { authorize: authorize as never }).request("/v1/sessions");
    expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining("key-123")]);
  }
  expect(log).toHaveBeenCalledTimes(3);
});
