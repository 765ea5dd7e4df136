import { Validator as SchemaValidator } from "@cfworker/json-schema";
import { Validator } from "@seriousme/openapi-schema-validator";
import { createApp } from "everloop/server";
import { calls, fails, says } from "everloop/testing";
import { expect, test, vi } from "vitest";
import { eventOf, gate, startApp, streamedText, uniqueId } from "../support/app.js";
import { dialects } from "../support/database.js";
import { refund } from "./refunds.js";
import { readFrames, startServer } from "./support.js";

test("a caller chats, approves, retries, forks, remembers and erases, and every answer fits the OpenAPI document", async () => {
  const app = await startApp({
    model: [calls("refund", { order: "A7" }), says("Done."), fails(400, "No."), says('{"ok":true}'), says([gate()])],
    assistant: { tools: [refund] },
  });
  const api = await startServer(app.client);
  const document = await api.get("/openapi.json");
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });

  // Slashes, dots, percent signs and other scripts all survive the path.
  const id = `${uniqueId()}/../заказ 100%2F?#`;
  const values: Record<string, string> = { id, userId: "ann/1", turnId: "m/1" };
  async function call(line: string, status: number, body?: unknown) {
    const [method = "", path = "", query = ""] = line.split(/[ ?]/);
    const filled = path.replaceAll(/{(\w+)}/g, (_, name) => encodeURIComponent(values[name] as string));
    const answer = await api.call(method, `${filled}?${query}`, body);
    expect(answer, line).toMatchObject({ status });
    const { responses } = document.paths[path][method.toLowerCase()];
    const schema = responses[status < 400 ? status : "default"].content?.["application/json"].schema;
    const checked = schema && new SchemaValidator({ ...schema, components: document.components }).validate(answer.body);
    expect(checked?.errors ?? [], line).toEqual([]);
    return answer.body;
  }

  expect(await call("GET /status", 200)).toEqual({ workers: 1, assistants: [{ name: "helper", tools: ["refund"] }] });
  expect(await call("POST /sessions", 200, { assistant: "helper", id, userId: "ann/1" })).toMatchObject({ id });
  expect(await call("POST /sessions/{id}/messages", 202, { text: "Refund A7", id: "m/1" })).toEqual({ id: "m/1" });
  await eventOf(await app.client.getSession(id), "approval.requested");
  const waiting = await call("GET /sessions/{id}", 200);
  expect(waiting).toMatchObject({ status: "waiting", pendingApprovals: [{ tool: "refund", input: { order: "A7" } }] });
  values.approvalId = waiting.pendingApprovals[0].id;
  await call("POST /sessions/{id}/approvals/{approvalId}", 200, { approved: true });
  expect(await call("POST /sessions/{id}/approvals/{approvalId}", 200, { approved: false })).toEqual({
    approved: true,
  });
  expect(await call("GET /sessions/{id}/turns/{turnId}/result", 200)).toMatchObject({ response: "Done." });
  const again = await call("POST /sessions/{id}/messages?wait=true", 200, { text: "Refund A7", id: "m/1" });
  expect(again).toMatchObject({ outcome: "completed", response: "Done." });
  await call("POST /sessions/{id}/messages", 409, { text: "Other", id: "m/1" });
  const { steps } = await call("GET /sessions/{id}/turns/{turnId}/timeline", 200);
  expect(steps).toMatchObject([{ kind: "model" }, { content: "Refunded A7." }, { content: "Done." }]);

  const schema = { type: "object", properties: { ok: { type: "boolean" } }, required: ["ok"] };
  const failed = await call("POST /sessions/{id}/messages?wait=true", 502, { text: "Is it?", schema });
  expect(failed.error.code).toBe("PROVIDER_BAD_REQUEST");
  values.turnId = failed.id;
  expect((await call("POST /sessions/{id}/turns/{turnId}/retry?wait=true", 200)).output).toEqual({ ok: true });

  values.turnId = (await call("POST /sessions/{id}/messages", 202, { text: "Go on" })).id;
  await app.model.waitForRequest(5);
  await call("POST /sessions/{id}/cancel", 204);
  expect((await call("GET /sessions/{id}/turns/{turnId}/result", 200)).outcome).toBe("cancelled");
  expect((await call("GET /sessions/{id}/turns/{turnId}", 200)).message).toBe("Go on");
  expect((await call("GET /sessions/{id}/turns", 200)).items).toHaveLength(3);
  expect((await call("GET /sessions/{id}/history", 200)).items).toHaveLength(7);
  const fork = await call("POST /sessions/{id}/fork", 201, { afterTurn: "m/1" });
  expect(await (await app.client.getSession(fork.id)).getHistory()).toHaveLength(4);

  values.memoryId = (await call("POST /users/{userId}/memory", 201, { content: "Likes tea" })).id;
  await call("PATCH /users/{userId}/memory/{memoryId}", 200, { content: "Likes coffee" });
  expect((await call("GET /users/{userId}/memory?query=coffee", 200)).items).toMatchObject([{ id: values.memoryId }]);
  expect((await call("GET /users/{userId}/memory/{memoryId}/history", 200)).versions).toHaveLength(2);
  await call("DELETE /users/{userId}/memory/{memoryId}", 204);
  await call("GET /users/{userId}/memory/{memoryId}", 404);

  await call("DELETE /sessions/{id}", 204);
  await call("GET /sessions/{id}", 404);
  expect((await call("GET /sessions", 200)).items).toMatchObject([{ id: fork.id }]);
});

test.each(dialects)("following next reads every item of a list once, on %s", async (dialect) => {
  const app = await startApp({ dialect });
  const api = await startServer(app.client);
  async function walk(path: string, direction: string, start = "") {
    const pages = [await api.get(`${path}limit=2${start}`)];
    while (pages.at(-1).next !== null) pages.push(await api.get(`${path}limit=2&${direction}=${pages.at(-1).next}`));
    return (direction === "before" ? pages.toReversed() : pages).flatMap((page) => page.items);
  }
  const ids = ["a", "b", "c", "d", "e"].map(uniqueId);
  for (const id of ids) await app.client.startSession("helper", id);
  const session = await app.client.getSession(ids[1] as string);
  for (const id of ["1", "2", "3"]) await session.processMessage(id, { id });
  await session.addMessages([{ role: "user", content: "0" }], { at: "start" });
  for (const content of ["x", "y", "z"]) await app.client.memory("ann").add(content);

  expect((await walk("/sessions?order=id&", "after")).map(({ id }) => id)).toEqual(ids);
  expect((await walk("/sessions?", "after")).map(({ id }) => id[0]).join("")).toBe("bedca");
  const history = await walk(`/sessions/${session.id}/history?`, "before");
  expect(history.map(({ message }) => message)).toEqual(await session.getHistory());
  const turns = await walk(`/sessions/${session.id}/turns?`, "after", "&after=0");
  expect(turns.map(({ message }) => message)).toEqual(["1", "2", "3", null]);
  expect((await walk("/users/ann/memory?", "after")).map(({ content }) => content)).toEqual(["z", "y", "x"]);
});

test("a dropped connection stops no turn, and Last-Event-ID resumes without a gap or a repeat", async () => {
  const rest = gate();
  const app = await startApp({ model: [says(["Hel", rest, "lo ", "there."])] });
  const api = await startServer(app.client);
  const session = await app.session();
  const path = `/sessions/${session.id}`;

  const hangUp = new AbortController();
  const waiting = api.send("POST", `${path}/messages?wait=true`, { text: "Hi", id: "m" }, { signal: hangUp.signal });
  const first = await readFrames(await api.send("GET", `${path}/events`), ({ type }) => type === "text.delta");
  hangUp.abort();
  await expect(waiting).rejects.toThrow();
  rest.open();
  expect((await session.turn("m").result()).outcome).toBe("completed");

  const resume = async (id = "") =>
    readFrames(
      await api.send("GET", `${path}/events?after=1`, undefined, { headers: { "last-event-id": id } }),
      ({ type }) => type === "turn.finished",
    );
  const frames = [...first, ...(await resume(first.at(-1)?.id))];
  expect(streamedText(frames.map(({ data }) => data))).toBe("Hello there.");
  expect(frames.map(({ id }) => Number(id))).toEqual(frames.map(({ data }) => data.cursor));
  expect((await resume("0"))[0]?.data.type).toBe("message.received");
  expect((await readFrames(await api.send("GET", `${path}/turns/m/events`))).at(-1)?.data.type).toBe("turn.finished");

  const open = await api.send("GET", `${path}/events`);
  await session.erase();
  expect((await readFrames(open)).at(-1)).toMatchObject({
    event: "error",
    data: { error: { code: "SESSION_ERASED" } },
  });
});

test("events are taken only as fast as the reader reads, and a reader who leaves ends the watch", async () => {
  const app = await startApp();
  const session = await app.session();
  await session.processMessage("Hi");
  const watch = { taken: 0, ended: false };
  const events = session.events.bind(session);
  vi.spyOn(app.client, "getSession").mockResolvedValue(session);
  vi.spyOn(session, "events").mockImplementation(async function* (options) {
    try {
      for await (const event of events(options)) {
        watch.taken++;
        yield event;
      }
    } finally {
      watch.ended = true;
    }
  });
  const response = await createApp(app.client, { authorize: () => true }).request(`/v1/sessions/${session.id}/events`);
  const reader = (response.body as ReadableStream).getReader();

  // The opening comment, then two events.
  for (let read = 0; read < 3; read++) await reader.read();
  await session.processMessage("More");
  expect(watch).toEqual({ taken: 2, ended: false });
  await reader.cancel();
  expect(watch).toEqual({ taken: 2, ended: true });
});
