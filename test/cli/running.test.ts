import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { resolveSettings } from "../../dist/client/settings.js";
import { isRunning } from "../../dist/client/temporal/dev-server.js";
import { openTemporal } from "../../dist/client/temporal/index.js";
import { start } from "./command.js";
import { createDeployment } from "./deployment.js";

test("a message sent with no worker waits for one, and SIGTERM lets the running tool finish", async () => {
  await using site = await createDeployment();
  const [id, gate] = [randomUUID(), join(site.place.cwd, "gate")];
  const sent = await site.run(["send", id, `wait ${gate}`, "--assistant", "clerk", "--no-wait"]);
  expect(sent.stderr).toContain("No worker is running");

  const worker = await site.startWorker();
  const session = await site.client.getSession(id);
  for await (const event of session.turn(sent.stdout.trim()).events()) if (event.type === "tool.started") break;
  worker.child.kill("SIGTERM");
  await worker.prints("Finishing the steps in progress");
  writeFileSync(gate, "");

  expect((await worker.ended).status).toBe(0);
  expect(await session.getHistory()).toContainEqual(expect.objectContaining({ content: "Found on attempt 1." }));
});

test("dev with no app runs a general assistant on the embedded Temporal, which stops with it", async () => {
  await using site = await createDeployment({ TEMPORAL_ADDRESS: "" });
  const dev = site.start("dev", "--model", "local-model");
  await dev.prints("Console      http://127.0.0.1:");
  await dev.prints("Temporal UI  http://127.0.0.1:");
  await dev.prints("Worker ready, with assistant.");

  const { stdout } = await site.run(["send", "first", "Hi"]);
  dev.child.kill("SIGINT");

  expect((await dev.ended).status).toBe(0);
  expect(stdout).toBe("You said: Hi\n");
  expect(site.model.requests[0].model).toBe("local-model");
  expect(site.model.requests[0].tools.map(({ name }) => name)).toContain("calculate");
  expect(isRunning(JSON.parse(readFileSync(join(site.place.cwd, "home/temporal/server.json"), "utf8")))).toBe(false);
});

test("with encryption, Temporal's history shows no text, and a session outlives a change of key", async () => {
  const [old, current] = [randomBytes(32).toString("base64"), randomBytes(32).toString("hex")];
  await using site = await createDeployment({ EVERLOOP_ENCRYPTION_KEYS: old });
  const id = randomUUID();
  const chat = () => site.run(["chat", id, "--app", "app.ts"], "echo swordfish\n");
  expect((await chat()).stdout).toContain("Result: swordfish");

  const dotenv = join(site.place.cwd, ".env");
  writeFileSync(dotenv, readFileSync(dotenv, "utf8").replace(old, `${current},${old}`));
  await site.startWorker();
  expect((await site.run(["send", id, "Again"])).stdout).toBe("You said: Again\n");
  expect((await site.json("state", id)).stale).toBeFalsy();

  const show = ["workflow", "show", "-w", `session/${id}`, "--address", inject("temporalAddress"), "-o", "json"];
  const { stdout } = await start(inject("temporalBin"), [...show, "--no-json-shorthand-payloads"]).ended;
  const labels = (name: string) =>
    new Set([...stdout.matchAll(new RegExp(`"${name}": "(.*?)"`, "g"))].map((match) => atob(match[1])));
  expect(labels("encryption-key-id").size).toBe(2);
  const plain = [...stdout.matchAll(/"encoding": "([^"]*)"\s*},\s*"data": "([^"]*)"/g)]
    .filter(([, encoding]) => atob(encoding) !== "binary/encrypted")
    .map(([, , data]) => atob(data));
  // The constant that marks a deployment's workflows is all that a client without keys can read.
  expect(plain).toEqual(['"everloop-deployment"']);
  expect(labels("encoding")).toEqual(new Set(["binary/encrypted", "json/plain"]));

  const temporal = { address: inject("temporalAddress") };
  const outdated = await openTemporal(resolveSettings({ temporal, encryptionKeys: [old] }));
  const query = outdated.call((client) => client.workflow.getHandle(`session/${id}`).query("state"));
  await expect(query.finally(outdated.close)).rejects.toThrow("Add it to EVERLOOP_ENCRYPTION_KEYS");
});
