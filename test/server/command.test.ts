import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createDeployment } from "../cli/deployment.js";
import { callerOf, readFrames } from "./support.js";

test("everloop serve takes messages with no worker, keeps its token out of a log, and stops with a stream open", async () => {
  await using site = await createDeployment();
  const serve = site.start("serve", "--port", "0");
  let printed = "";
  serve.child.stdout.on("data", (text) => {
    printed += text;
  });
  const file = join(site.client.home, "token");
  await serve.prints(file);
  const url = /Console +(\S+)\/console\n/.exec(printed)?.[1] ?? "";
  const token = readFileSync(file, "utf8").trim();
  const api = callerOf(url, token);

  expect(await (await fetch(url)).text()).toContain("console/main.js");
  expect((await api.get("/status")).workers).toBe(0);
  const { id } = await api.post("/sessions", { assistant: "clerk" });
  expect((await api.call("POST", `/sessions/${id}/messages`, { text: "Hi" })).status).toBe(202);
  const streaming = readFrames(await api.send("GET", `/sessions/${id}/events`)).catch(() => {});
  serve.child.kill("SIGTERM");

  expect(await serve.ended).toEqual({ status: 0, stdout: expect.not.stringContaining(token), stderr: "" });
  await streaming;
  expect(await site.client.listSessions()).toMatchObject([{ id, queued: 1 }]);
});
