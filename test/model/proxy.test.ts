import dns from "node:dns";
import { once } from "node:events";
import { createAnthropic } from "@ai-sdk/anthropic";
import { startScriptedModel } from "everloop/testing";
import { createProxy } from "proxy";
import { Agent, getGlobalDispatcher, ProxyAgent, setGlobalDispatcher } from "undici";
import { afterEach, beforeEach, expect, inject, onTestFinished, test, vi } from "vitest";
import { withProxy } from "../../conversation/proxy.js";
import { resolveSettings } from "../../dist/client/settings.js";
import { openTemporal } from "../../dist/client/temporal/index.js";
import { chooseProvider } from "../../memory/embedding-provider.js";
import { temporaryFolder } from "../support/database.js";
import { APIS, delta, errorOf, generateAt, serveRaw } from "./support.js";

const { lookup } = dns;
const ownDispatcher = getGlobalDispatcher();

// Every name is this machine, for the proxy too, so nothing leaves it.
beforeEach(() => {
  vi.spyOn(dns, "lookup").mockImplementation((_, ...rest) => lookup("127.0.0.1", ...rest));
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  setGlobalDispatcher(ownDispatcher);
});

/** A real proxy, which notes what it is asked for. */
async function startProxy(credentials?: string) {
  const asked: string[] = [];
  const server = createProxy();
  server.authenticate = ({ method, url, headers }) => {
    asked.push(`${method} ${url}`);
    return !credentials || headers["proxy-authorization"] === `Basic ${btoa(credentials)}`;
  };
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { asked, host, url: `http://${host}` };
}

const byName = ({ provider }) => ({ provider: { baseURL: provider.baseURL.replace("127.0.0.1", "llm.corp.test") } });

test.each([
  [{ HTTP_PROXY: "http://PROXY" }, true],
  [{ http_proxy: "http://PROXY/" }, true],
  [{ http_proxy: "", HTTP_PROXY: " PROXY " }, true],
  [{ HTTP_PROXY: "http://PROXY", NO_PROXY: "other.test,llm.corp.test:1" }, true],
  [{ HTTPS_PROXY: "http://PROXY" }, false],
  [{ HTTP_PROXY: "http://PROXY", NO_PROXY: "other.test, .corp.test" }, false],
  [{ HTTP_PROXY: "http://PROXY", no_proxy: "corp.test" }, false],
  [{ HTTP_PROXY: "http://PROXY", NO_PROXY: "*" }, false],
])("with %j, that both APIs go through the proxy is %s, and a local model never does", async (env, proxied) => {
  const proxy = await startProxy();
  await using model = await startScriptedModel(() => "Fine.");
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value.replace("PROXY", proxy.host));

  for (const api of APIS) expect((await generateAt(byName(model), { provider: { api } })).text).toBe("Fine.");
  expect((await generateAt(model)).text).toBe("Fine.");

  const { baseURL } = byName(model).provider;
  expect(proxy.asked).toEqual(proxied ? [`POST ${baseURL}/chat/completions`, `POST ${baseURL}/responses`] : []);
});

test("embeddings go through a proxy, with its password", async () => {
  const proxy = await startProxy("ana:p@ss word");
  await using server = await serveRaw((response) =>
    response.setHeader("content-type", "application/json").end('{"data":[{"index":0,"embedding":[1,0]}]}'),
  );
  vi.stubEnv("HTTP_PROXY", `http://ana:p%40ss%20word@${proxy.host}`);

  const { embed } = chooseProvider(byName(server).provider, {});
  expect(await embed(["a"], { signal: new AbortController().signal, purpose: "query" })).toEqual([[1, 0]]);
  expect(proxy.asked).toEqual([`POST ${byName(server).provider.baseURL}/embeddings`]);
});

test("https asks for a tunnel, and a refusal or a bad setting is reported without the password", async () => {
  const proxy = await startProxy("ana:right");
  const server = { provider: { baseURL: "https://llm.corp.test/v1" } };

  vi.stubEnv("HTTPS_PROXY", `http://ana:hunter2@${proxy.host}`);
  const refused = await errorOf(generateAt(server));
  expect(proxy.asked).toEqual(["CONNECT llm.corp.test:443"]);
  expect(refused.message).toMatch(/Proxy response \(407\).*check HTTPS_PROXY/);

  vi.stubEnv("HTTPS_PROXY", `http://ana:hunter2#@${proxy.host}`);
  const invalid = await errorOf(generateAt(server));
  expect(invalid).toMatchObject({
    kind: "fatal",
    code: "INVALID_SETTINGS",
    message: expect.stringMatching(/^HTTPS_PROXY must be/),
  });
  expect(refused.message + invalid.message).not.toContain("hunter2");
});

test("an AI SDK model's request is proxied, and one that the application makes meanwhile is not", async () => {
  const proxy = await startProxy();
  let own: Response | undefined;
  await using server = await serveRaw(async (response, { method }) => {
    if (method === "POST") own = await fetch(`${baseURL}/own`);
    response.setHeader("content-type", "text/event-stream").end('data: {"type":"message_stop"}\n\n');
  });
  const { baseURL } = byName(server).provider;
  vi.stubEnv("HTTP_PROXY", proxy.url);

  const model = createAnthropic({ baseURL, apiKey: "none" })("claude-sonnet-4-5");
  await withProxy(() => model.doStream({ prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }] }));
  await fetch(`${baseURL}/later`);

  expect(own?.ok).toBe(true);
  expect(proxy.asked).toEqual([`POST ${baseURL}/messages`]);
});

test("a proxy agent that the application has installed keeps its say", async () => {
  const [named, installed] = [await startProxy(), await startProxy()];
  await using model = await startScriptedModel(() => "Fine.");
  vi.stubEnv("HTTP_PROXY", named.url);
  setGlobalDispatcher(new ProxyAgent(installed.url));

  await generateAt(byName(model));
  expect([named.asked.length, installed.asked.length]).toEqual([0, 1]);
});

test("a deadline past five minutes lifts the timeouts of fetch, on the application's own dispatcher", async () => {
  await using server = await serveRaw((response) =>
    response
      .setHeader("content-type", "text/event-stream")
      .end(`data: ${JSON.stringify(delta({ content: "Hi" }, "stop"))}\n\n`),
  );
  const agent = new Agent();
  const dispatch = vi.spyOn(agent, "dispatch");
  setGlobalDispatcher(agent);

  await generateAt(server, { provider: { timeouts: { firstChunkMs: 600_000 } } });
  expect(dispatch.mock.calls[0][0]).toMatchObject({ headersTimeout: 0, bodyTimeout: 0 });
});

test("the embedded Temporal, and any other on this machine, is reached without the proxy", async () => {
  const proxy = await startProxy();
  for (const name of ["https_proxy", "http_proxy", "grpc_proxy"]) vi.stubEnv(name, proxy.url);

  for (const where of [{ home: temporaryFolder() }, { temporal: { address: inject("temporalAddress") } }]) {
    const temporal = await openTemporal(resolveSettings(where));
    await temporal.close();
  }
  expect(proxy.asked).toEqual([]);
});
