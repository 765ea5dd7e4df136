import { everloopPlugin } from "everloop";
import { createApp } from "everloop/server";
import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test } from "vitest";
import { copyDatabase } from "../../dist/prisma/copy.js";
import { openDatabase } from "../../dist/prisma/database.js";
import { everloop } from "../cli/command.js";
import { dump } from "../fixtures/releases/sql-text.js";
import { recordedLog } from "../production/support.js";
import { callerOf, listen, TOKEN } from "../server/support.js";
import { startApp, startKillableApp } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";
import { workerProcess } from "../support/worker-process.js";
import { backdate, eventually, SECRET, startReceiver } from "./support.js";

const OTHER_SECRET = Buffer.from("another key, of 24 bytes").toString("base64");
const NO_RETRY = { retry: { maxAttempts: 1, initialDelay: 1 } };

test("webhooks are signed, bad receivers delay no other, and nothing secret is stored or logged", async () => {
  const good = await startReceiver();
  const hanging = await startReceiver(() => {});
  const moved = await startReceiver((response, { request }) =>
    response.writeHead(307, { location: `${good.url}/moved` }).end(request.url),
  );
  const busy = await startReceiver((response) => response.writeHead(429, { "retry-after": "300" }).end());
  const broken = await startReceiver((response) => response.destroy());
  const secretly = (url: string) => `${url.replace("//", "//ada:p%40ssw0rd@")}/hooks/T0KEN?key=K3Y`;
  const failing = Object.entries({ hanging, moved, busy, broken });
  const { entries, onLog } = recordedLog();
  const app = await startApp({
    model: () => "Olá 🌍",
    everloop: {
      webhooks: [
        ...failing.map(([name, { url }]) => ({ name, url: secretly(url), secret: SECRET })),
        { url: secretly(good.url), secret: [OTHER_SECRET, `${SECRET}\n`], events: ["turn.finished"] },
      ],
      outbox: { retry: { initialDelay: "1m" } },
      logLevel: "debug",
      onLog,
    },
  });
  const session = await app.session();

  await session.processMessage("Hi");
  await session.processMessage("Again");

  const [{ event, body, request }] = (await good.first(2)) as [(typeof good.items)[0]];
  expect(new Webhook(OTHER_SECRET).verify(body, request.headers as Record<string, string>)).toMatchObject({
    type: "turn.finished",
    timestamp: event.at,
    data: { id: request.headers["webhook-id"], sessionId: session.id, assistant: "helper", response: "Olá 🌍" },
  });
  expect(request.headers.authorization).toBe(`Basic ${btoa("ada:p@ssw0rd")}`);
  const firstOf = async (name: string) => (await app.client.outbox.backlog(name))[0];
  await eventually(async () =>
    expect(await Promise.all(["moved", "busy", "broken"].map(firstOf))).toMatchObject([
      { error: expect.stringContaining("307. Redirects are not followed") },
      { error: "The receiver answered 429." },
      { error: "The receiver could not be reached: UND_ERR_SOCKET." },
    ]),
  );
  expect(Date.parse((await firstOf("busy"))?.retryAt as string) - Date.now()).toBeGreaterThan(200_000);
  expect(good.items.map(({ request }) => request.url)).toEqual(["/hooks/T0KEN?key=K3Y", "/hooks/T0KEN?key=K3Y"]);
  expect(hanging.items).toHaveLength(1);
  const kept = `${await dump("sqlite", app.settings.databaseUrl)} ${JSON.stringify(entries)}`;
  expect(kept).toContain("UND_ERR_SOCKET");
  for (const secret of ["ssw0rd", "T0KEN", "K3Y", SECRET.slice(6), OTHER_SECRET]) expect(kept).not.toContain(secret);
});

describe.each(dialects)("on %s", (dialect) => {
  test("an event whose worker is killed comes again, the same, before the session's later ones", async () => {
    const receiver = await startReceiver((response) => receiver.items.length > 1 && response.end());
    const module = new URL("../production/crashing-app.ts", import.meta.url);
    const app = await startKillableApp({ dialect, module, started: false });
    const webhooks = [{ url: receiver.url, secret: SECRET, events: ["message.received", "turn.finished"] }];
    const settings = { ...app.settings, webhooks, outbox: { retry: { initialDelay: 1 } }, logLevel: "error" };
    const worker = workerProcess({ module, provider: app.model.provider, settings, probe: app.probe.url });
    await worker.start();
    await (await app.session()).processMessage("Hi");
    await receiver.first(1);

    await worker.kill();
    await backdate(app.settings.databaseUrl, "everloop_deliveries", "due_at");
    await worker.start();

    const [cutOff, again, next] = await receiver.first(3);
    expect(again?.body).toBe(cutOff?.body);
    expect([again?.event.type, next?.event.type]).toEqual(["message.received", "turn.finished"]);
  });
});

test("operators see and resend a backlog over HTTP and by the command, and it survives a copy", async () => {
  let status = 500;
  const receiver = await startReceiver((response) => response.writeHead(status).end());
  const webhooks = [{ name: "crm", url: receiver.url, secret: SECRET, events: ["message.received" as const] }];
  const app = await startApp({ everloop: { webhooks, outbox: NO_RETRY, logLevel: "error", monitorPort: 0 } });
  const authorize = ({ headers }: Request) => headers.get("authorization") === `Bearer ${TOKEN}` || { userId: "ada" };
  const address = await listen(createApp(app.client, { authorize }));
  const api = callerOf(address);
  const command = (...args: string[]) =>
    everloop(["outbox", ...args], { env: { EVERLOOP_DATABASE_URL: app.settings.databaseUrl } });
  const session = await app.session({ userId: "ada" });
  for (const text of ["1", "2", "3", "4"]) await session.processMessage(text);
  const ids = (await receiver.first(4)).map(({ event }) => event.id);
  const subscribers = [{ name: "crm", events: ["message.received"], missing: [], pending: 0, failed: 4 }];
  await eventually(async () => expect(await api.get("/outbox")).toEqual({ subscribers }));
  const metrics = await (await fetch(`${app.client.monitorUrl}/metrics`)).text();
  expect(metrics).toContain('everloop_outbox_events{subscriber="crm",status="failed"} 4');

  expect(await api.get("/outbox/crm?limit=3")).toMatchObject({
    items: ids.slice(0, 3).map((id) => ({ id })),
    next: ids[2],
  });
  expect(await api.get(`/outbox/crm?after=${ids[2]}`)).toMatchObject({ items: [{ id: ids[3] }], next: null });
  expect((await api.call("GET", "/outbox/other")).status).toBe(404);
  expect((await api.call("DELETE", "/outbox/crm")).status).toBe(409);
  const ada = callerOf(address, "ada");
  for (const route of [
    "GET /outbox",
    "GET /outbox/crm",
    "POST /outbox/crm/resend",
    "POST /outbox/crm/discard",
    "DELETE /outbox/crm",
  ]) {
    expect((await ada.call(...(route.split(" ") as [string, string]))).status).toBe(403);
  }
  const [list, backlog, unconfirmed] = await Promise.all([
    command("list"),
    command("backlog", "crm"),
    command("discard", "crm"),
  ]);
  expect(list.stdout).toMatch(/^crm +0 +4$/m);
  expect(backlog.stdout).toMatch(new RegExp(`^${ids[0]} .* failed +1 +The receiver answered 500.$`, "m"));
  expect(unconfirmed.stderr).toContain("--yes");

  status = 204;
  expect(await api.post("/outbox/crm/discard", { id: ids[0] })).toEqual({ count: 1 });
  expect(await api.post("/outbox/crm/resend", { id: ids[1] })).toEqual({ count: 1 });
  await receiver.first(5);
  await eventually(async () => expect(await app.client.outbox.backlog("crm")).toHaveLength(2));
  await app.client.close();
  expect((await command("resend", "crm")).stdout).toBe("2 events will be sent again.\n");
  const databaseUrl = freshDatabaseUrl(dialects.at(-1));
  const [source, target] = [await openDatabase(app.settings.databaseUrl), await openDatabase(databaseUrl)];
  onTestFinished(() => source.close().then(() => target.close()));
  await copyDatabase(source, target, async () => {});
  await app.startWorker({ databaseUrl });

  expect((await receiver.first(7)).slice(4).map(({ event }) => event.id)).toEqual(ids.slice(1));
});

const url = "https://ada:hunter2@example.com/hunter2";

test.each([
  [{ onEvent: { "text.delta": () => {} } }, '"text.delta" is streamed'],
  [{ onEvent: { "turn.finish": () => {} } }, 'No event is named "turn.finish". Use one of: approval.decided'],
  [{ onEvent: () => {} }, "a function for each type"],
  [{ onEvent: { "turn.finished": url } }, "Expected a function"],
  [{ webhooks: [{ url, secret: SECRET, events: ["reasoning.delta"] }] }, '"reasoning.delta" is streamed'],
  [{ webhooks: [{ url, secret: SECRET, events: [] }] }, "leave events out"],
  [{ webhooks: [{ url: "ftp://hunter2.example.com", secret: SECRET }] }, "http or https"],
  [{ webhooks: [{ url: "example.com/hunter2", secret: SECRET }] }, "http or https"],
  [{ webhooks: [{ url, secret: "hunter2" }] }, "openssl rand"],
  [{ webhooks: [{ url, secret: "whsec_hunter22" }] }, "at least 16 bytes"],
  [{ webhooks: [{ url }] }, "openssl rand"],
  [{ webhooks: [url, new URL(url)].map((url) => ({ url, secret: SECRET })) }, "the same address"],
])("a wrong subscriber is refused by name, with no secret quoted: %#", (options, message) => {
  const make = () => everloopPlugin({ assistants: [], ...(options as object) });

  expect(make).toThrow(message);
  expect(make).not.toThrow("hunter2");
});
