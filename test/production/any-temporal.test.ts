import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createSecureServer, type Http2Session } from "node:http2";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { asTool, createAssistant } from "everloop";
import { calls, fails } from "everloop/testing";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { eventOf, rollOver, startApp, tool, uniqueId } from "../support/app.js";
import { temporaryFolder } from "../support/database.js";
import { freshNamespace, historyText } from "./support.js";

const address = inject("temporalAddress");

/** Ends TLS in front of the test's Temporal, as Temporal Cloud does, and records each call's key. */
async function startGateway() {
  const folder = temporaryFolder();
  const subject = "-subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert ${subject}`;
  execFileSync("openssl", command.split(" "), { cwd: folder, stdio: "pipe" });
  const upstream = connect(`http://${address}`);
  const sessions: Http2Session[] = [upstream];
  const keysByMethod = new Map<string, Set<unknown>>();
  const server = createSecureServer({
    key: readFileSync(join(folder, "key")),
    cert: readFileSync(join(folder, "cert")),
  });
  server.on("session", (session) => sessions.push(session));
  server.on("stream", (near, headers) => {
    const method = headers[":path"]?.split("/").at(-1) as string;
    keysByMethod.set(method, (keysByMethod.get(method) ?? new Set()).add(headers.authorization));
    const far = upstream.request({ ...headers, ":scheme": "http" });
    const trailers = new Promise<object>((resolve) => far.once("trailers", resolve));
    for (const stream of [near, far]) stream.on("error", () => {});
    near.on("close", () => far.close()).pipe(far);
    far.on("response", (response) => {
      if (near.closed) return;
      const isWhole = "grpc-status" in response;
      near.respond(response, { endStream: isWhole, waitForTrailers: !isWhole });
      near.on("wantTrailers", async () => near.sendTrailers({ ...(await trailers) }));
      if (!isWhole) far.pipe(near);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const session of sessions) session.destroy();
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, certificate: join(folder, "cert"), keysByMethod };
}

test("Temporal's variables take a worker and its client through TLS, with a key, to a namespace of their own", async () => {
  const { namespace, plain } = await freshNamespace();
  const gateway = await startGateway();
  vi.stubEnv("TEMPORAL_ADDRESS", `127.0.0.1:${gateway.port}`);
  vi.stubEnv("TEMPORAL_NAMESPACE", namespace);
  vi.stubEnv("TEMPORAL_API_KEY", "the-key");
  vi.stubEnv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", gateway.certificate);
  vi.stubEnv("TEMPORAL_TLS_SERVER_NAME", "localhost");
  onTestFinished(() => void vi.unstubAllEnvs());
  const app = await startApp({ everloop: { temporal: undefined } });

  const session = await app.session();
  expect((await session.processMessage("Hi")).response).toBe("Hello.");

  expect((await plain.workflow.getHandle(`session/${session.id}`).describe()).type).toBe("session");
  const methods = ["SignalWithStartWorkflowExecution", "PollWorkflowTaskQueue", "PollActivityTaskQueue"];
  expect([...gateway.keysByMethod.keys()]).toEqual(expect.arrayContaining(methods));
  expect(new Set([...gateway.keysByMethod.values()].flatMap((keys) => [...keys]))).toEqual(new Set(["Bearer the-key"]));
});

test("with a key, history holds no plain text, and a session goes on after the key is rotated", async () => {
  const [oldKey, newKey] = [randomBytes(32).toString("base64"), randomBytes(32).toString("hex")];
  const app = await startApp({
    model: ({ userText, step }) =>
      userText === "Fail"
        ? fails(400, "secret-complaint")
        : step
          ? "secret-reply"
          : calls("pay", { to: "secret-input" }),
    assistant: { tools: [tool("pay", () => "paid", { needsApproval: true, input: z.object({ to: z.string() }) })] },
    everloop: { logLevel: "silent" },
  });
  const temporal = await app.temporal();
  const converse = async (client: typeof app.client, id: string) => {
    const session = await client.startSession("helper", id);
    await expect(session.processMessage("Fail")).rejects.toThrow("secret-complaint");
    const turn = await session.send("Pay");
    await session.approve((await eventOf(turn, "approval.requested")).approval.id);
    await turn.result();
    await expect.poll(() => session.state(), { timeout: 30_000 }).toMatchObject({ status: "idle" });
    await client.close();
    return new Set((await historyText(temporal, `session/${id}`)).match(/secret-[a-z]+/g));
  };
  const id = uniqueId();

  expect(await converse(app.client, uniqueId())).toEqual(new Set(["secret-complaint", "secret-input", "secret-reply"]));
  expect(await converse(await app.startWorker({ encryptionKeys: [oldKey] }), id)).toEqual(new Set());
  expect(await converse(await app.startWorker({ encryptionKeys: [newKey, oldKey] }), id)).toEqual(new Set());

  const keyIds = (await historyText(temporal, `session/${id}`)).match(/^[0-9a-f]{12}$/gm);
  expect(new Set(keyIds).size).toBe(2);

  await app.startWorker({ encryptionKeys: [newKey, oldKey] });
  const keyless = await (await app.connect()).getSession(id);
  await expect.poll(() => keyless.state().catch(({ code }) => code), { timeout: 100_000 }).toBe("INVALID_SETTINGS");
});

test("delegates, local tools and a rollover are encrypted too", async () => {
  const app = await startApp({
    model: ({ model, step }) =>
      step ? "secret-reply" : model === "lead" ? calls("expert", { task: "secret-task" }) : calls("quick", {}),
    assistants(provider) {
      const tools = [tool("quick", () => "secret-result", { local: true })];
      const expert = createAssistant({ name: "expert", model: "expert", provider, tools });
      return [createAssistant({ name: "lead", model: "lead", provider, memory: false, tools: [asTool(expert)] })];
    },
    everloop: { encryptionKeys: [randomBytes(32).toString("base64")] },
  });
  const [session, temporal] = [await app.session(), await app.temporal()];
  const turn = await session.send("secret-question");
  const delegate = await eventOf(turn, "delegate.started");
  await turn.result();

  await rollOver(temporal, session.id);

  expect(await session.state()).toMatchObject({ lastTurn: { response: "secret-reply" } });
  for (const id of [session.id, delegate.sessionId]) {
    const history = await historyText(temporal, `session/${id}`);
    expect(history).toContain("binary/encrypted");
    expect(history).not.toMatch(/secret-|"incarnation"/);
  }
});
