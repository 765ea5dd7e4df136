import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { WorkflowNotFoundError } from "@temporalio/client";
import { NativeConnection } from "@temporalio/worker";
import { expect, inject, test } from "vitest";
import { resolveSettings } from "../../dist/client/settings.js";
import { openTemporal } from "../../dist/client/temporal/index.js";
import { temporaryFolder } from "../support/database.js";

const address = inject("temporalAddress");
const open = (temporal = {}) => openTemporal(resolveSettings({ temporal: { address, ...temporal } }));

/** Stands between a client and the test server, so that a test can cut or stall the line. */
async function relay(listen = createServer) {
  const sockets: Socket[] = [];
  const server = listen((near: Socket) => {
    const far = connect(Number(address.split(":")[1]), "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    address: `127.0.0.1:${server.address().port}`,
    stall: () => sockets.map((socket) => socket.unpipe()),
    cut: () => [server.close(), ...sockets.map((socket) => socket.destroy())],
  };
}

const describeNothing = (client) => client.workflow.getHandle(randomUUID()).describe();

test("a server that is absent, goes away or goes silent is reported with a remedy", async () => {
  const [absent, leaving, silent] = await Promise.all([relay(), relay(), relay()]);
  const [toLeaving, toSilent] = await Promise.all([leaving, silent].map(({ address }) => open({ address })));
  absent.cut();
  leaving.cut();
  silent.stall();

  const attempts = [open({ address: absent.address }), toLeaving.call(describeNothing), toSilent.call(describeNothing)];
  const errors = await Promise.all(attempts.map((attempt) => attempt.catch((error) => error)));
  silent.cut();
  await Promise.all([toLeaving.close(), toSilent.close()]);

  expect(errors.map((error) => error.code)).toEqual(Array(3).fill("TEMPORAL_UNAVAILABLE"));
  expect(errors[0].message).toMatch(/ECONNREFUSED.*check TEMPORAL_ADDRESS/);
  expect(errors[2].message).toContain("no answer in 10 s");
});

test("other errors, and a caller's own deadline, pass unchanged; closing ends a waiting call", async () => {
  const line = await relay();
  const temporal = await open({ address: line.address });
  await expect(temporal.call(describeNothing)).rejects.toBeInstanceOf(WorkflowNotFoundError);

  line.cut();
  const hurried = temporal.call((client) => client.withDeadline(Date.now() + 300, () => describeNothing(client)));
  const waiting = temporal.call(describeNothing).catch((error) => error);
  await expect(hurried).rejects.toMatchObject({ name: "ServiceError", cause: { code: 4 } });

  await temporal.close();
  expect(await waiting).toMatchObject({ code: "CLIENT_CLOSED" });
  await expect(temporal.call(describeNothing)).rejects.toMatchObject({ code: "CLIENT_CLOSED" });
});

test("a namespace that does not exist is refused when connecting", async () => {
  await expect(open({ namespace: "absent" })).rejects.toMatchObject({
    code: "INVALID_SETTINGS",
    message: expect.stringContaining('no namespace "absent"'),
  });
});

test("a client and a worker both connect through TLS with a private certificate", async () => {
  const folder = temporaryFolder();
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost";
  const extensions = "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE";
  execFileSync("openssl", `${request} ${extensions}`.split(" "), { cwd: folder, stdio: "pipe" });
  const [key, cert] = ["key.pem", "cert.pem"].map((file) => readFileSync(join(folder, file)));
  const line = await relay((accept) => createTlsServer({ key, cert, ALPNProtocols: ["h2"] }, accept));

  const tls = { serverRootCACertificate: cert, serverNameOverride: "localhost" };
  const temporal = await open({ address: line.address, apiKey: "key", tls });
  const native = await NativeConnection.connect(temporal.connectionOptions);

  await expect(temporal.call(describeNothing)).rejects.toBeInstanceOf(WorkflowNotFoundError);
  expect((await native.workflowService.describeNamespace({ namespace: "default" })).namespaceInfo?.name).toBe(
    "default",
  );
  await Promise.all([native.close(), temporal.close()]);
  line.cut();
});
