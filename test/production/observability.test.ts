import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  BatchSpanProcessor,
  InMemorySpanExporter,
  NodeTracerProvider,
  type ReadableSpan,
} from "@opentelemetry/sdk-trace-node";
import { asTool, createAssistant, startEverloop } from "everloop";
import { calls, fails, says } from "everloop/testing";
import { expect, onTestFinished, test } from "vitest";
import { eventOf, gate, startApp, startKillableApp, tool, uniqueId } from "../support/app.js";
import { recordedLog } from "./support.js";

/** Batched, as in production, so spans are all there only once a worker has closed. */
function startTracing() {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] }).register();
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });
  return () => exporter.getFinishedSpans();
}

/** Each span's name after those of its ancestors. */
function pathsOf(spans: ReadableSpan[]) {
  const pathOf = ({ name, parentSpanContext }: ReadableSpan): string => {
    const parent = spans.find((span) => span.spanContext().spanId === parentSpanContext?.spanId);
    return parentSpanContext ? `${parent ? pathOf(parent) : "(missing)"} > ${name}` : name;
  };
  return spans.map(pathOf).sort();
}

const traceIds = (spans: ReadableSpan[]) => new Set(spans.map((span) => span.spanContext().traceId));

test("a turn is one trace across workers and delegates, and holds no content", async () => {
  const spans = startTracing();
  const lookUp = tool(
    "look_up",
    () => {
      trace.getTracer("user").startSpan("own work").end();
      return "secret result";
    },
    {
      needsApproval: true,
    },
  );
  const usage = { promptTokens: 10, completionTokens: 2 };
  const app = await startApp({
    model: ({ model, step }) =>
      step > 0
        ? says("secret reply", { usage })
        : calls(model === "big" ? "expert" : "look_up", model === "big" ? { task: "secret task" } : {}, { usage }),
    assistants(provider) {
      const expert = createAssistant({ name: "expert", model: "small", provider, tools: [lookUp] });
      return [createAssistant({ name: "lead", model: "big", provider, memory: false, tools: [asTool(expert)] })];
    },
  });
  const session = await (await app.connect()).startSession("lead", uniqueId());
  const turn = await session.send("secret question");
  const { approval } = await eventOf(turn, "approval.requested");
  await app.client.close();
  const second = await app.startWorker();
  await session.approve(approval.id);
  await turn.result();
  await second.close();

  expect(pathsOf(spans())).toEqual([
    "invoke_agent lead",
    "invoke_agent lead > chat big",
    "invoke_agent lead > chat big",
    "invoke_agent lead > invoke_agent expert",
    "invoke_agent lead > invoke_agent expert > chat small",
    "invoke_agent lead > invoke_agent expert > chat small",
    "invoke_agent lead > invoke_agent expert > execute_tool look_up",
    "invoke_agent lead > invoke_agent expert > execute_tool look_up > own work",
  ]);
  expect(traceIds(spans()).size).toBe(1);
  const named = (name: string) => spans().findLast((span) => span.name === name) as ReadableSpan;
  expect(named("chat big").attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "big",
    "gen_ai.conversation.id": session.id,
    "gen_ai.usage.input_tokens": 10,
    "gen_ai.response.finish_reasons": ["stop"],
    "gen_ai.response.time_to_first_chunk": expect.any(Number),
  });
  expect(named("invoke_agent lead").attributes).toMatchObject({
    "gen_ai.usage.output_tokens": 8,
    "everloop.turn.id": turn.id,
  });
  expect(JSON.stringify(spans().map(({ attributes, status, events }) => [attributes, status, events]))).not.toContain(
    "secret",
  );
});

test("tracing that is turned on after a crash takes up the turn, with content on request", async () => {
  const module = new URL("./crashing-app.ts", import.meta.url);
  const app = await startKillableApp({ module, model: [calls("work", {}), "Done.", fails(400, "No.")] });
  app.probe.hold("work");
  const session = await app.session();
  const turn = await session.send("Go");
  await app.probe.waitFor("work");
  await app.worker.kill();

  const spans = startTracing();
  const tools = [tool("work", () => ({ worked: true }))];
  const helper = createAssistant({
    name: "helper",
    model: "gpt-4o",
    provider: app.model.provider,
    memory: false,
    tools,
  });
  const traced = await startEverloop({ ...app.settings, assistants: [helper], traceContent: true, logLevel: "silent" });
  onTestFinished(() => traced.close());
  expect((await turn.result()).response).toBe("Done.");
  await expect(session.processMessage("Again")).rejects.toThrow("No.");
  await traced.close();

  const first = spans().filter(({ attributes }) => attributes["everloop.turn.id"] === turn.id);
  const root = "invoke_agent helper";
  expect(pathsOf(first)).toEqual([root, `${root} > chat gpt-4o`, `${root} > execute_tool work`]);
  expect([traceIds(first).size, traceIds(spans()).size]).toEqual([1, 2]);
  const [ran, chat, whole] = first;
  expect(ran?.attributes).toMatchObject({ "everloop.attempt": 2, "gen_ai.tool.call.result": '{"worked":true}' });
  expect(JSON.parse(chat?.attributes["gen_ai.input.messages"] as string).slice(-3)).toMatchObject([
    { role: "user", parts: [{ type: "text", content: "Go" }] },
    { role: "assistant", parts: [{ type: "tool_call", name: "work", arguments: {} }] },
    { role: "tool", parts: [{ type: "tool_call_response", response: '{"worked":true}' }] },
  ]);
  const [seconds = 0, nanoseconds = 0] = whole?.startTime ?? [];
  expect(new Date(seconds * 1000 + nanoseconds / 1e6).toISOString()).toBe((await eventOf(turn, "message.received")).at);
  expect(spans().at(-1)).toMatchObject({
    name: root,
    status: { code: SpanStatusCode.ERROR },
    attributes: { "error.type": "PROVIDER_BAD_REQUEST" },
  });
});

test("metrics count turns, tokens, retries and the queue, under no label that a client chooses", async () => {
  const [working, finish] = [gate(), gate()];
  const work = tool("work", (_input, { attempt }) => {
    if (attempt === 1) throw new Error("Flaky");
    working.open();
    return finish;
  });
  const usage = { promptTokens: 10, completionTokens: 2 };
  const app = await startApp({
    model: [fails(503, "Busy"), calls("work", {}, { usage }), says("One.", { usage }), says("Two.", { usage })],
    assistant: { tools: [work] },
    everloop: { monitorPort: 0, logLevel: "silent" },
  });
  const scrape = async () => (await (await fetch(`${app.client.monitorUrl}/metrics`)).text()).split("\n");
  const session = await app.session();
  await session.send("First");
  const second = await session.send("Second");
  await working;

  const open = ['everloop_open_turns{status="queued"} 1', 'everloop_open_turns{status="running"} 1'];
  expect(await scrape()).toEqual(expect.arrayContaining(open));
  finish.open();
  await second.result();
  await expect((await app.client.startSession("made-up", uniqueId())).processMessage("Hi")).rejects.toThrow("made-up");

  await expect
    .poll(scrape, { timeout: 30_000 })
    .toEqual(
      expect.arrayContaining([
        'everloop_turn_duration_seconds_count{assistant="helper",outcome="completed"} 2',
        'everloop_turn_duration_seconds_count{assistant="other",outcome="failed"} 1',
        'everloop_time_to_first_token_seconds_count{model="gpt-4o"} 2',
        'everloop_model_call_duration_seconds_count{model="gpt-4o",purpose="turn",outcome="error"} 1',
        'everloop_tool_call_duration_seconds_count{tool="work",outcome="ok"} 1',
        'everloop_tokens_total{assistant="helper",model="gpt-4o",type="input"} 30',
        'everloop_tokens_total{assistant="helper",model="gpt-4o",type="output"} 6',
        'everloop_retries_total{assistant="helper",kind="model"} 1',
        'everloop_retries_total{assistant="helper",kind="tool"} 1',
        'everloop_open_turns{status="queued"} 0',
      ]),
    );
  const ready = await fetch(`${app.client.monitorUrl}/readyz`);
  expect([ready.status, await ready.json()]).toEqual([200, { worker: "running", database: "up", temporal: "up" }]);
  const monitorPort = Number(new URL(app.client.monitorUrl as string).port);
  await expect(app.startWorker({ monitorPort })).rejects.toThrow("its own EVERLOOP_MONITOR_PORT");
});

test("the log names session and turn, and holds no key and no content", async () => {
  const { entries, onLog } = recordedLog();
  const apiKey = "secret-key-of-the-provider";
  const work = tool("work", (_input, { attempt }) =>
    attempt === 1 ? Promise.reject(new Error(`Refused ${apiKey}`)) : "secret",
  );
  const app = await startApp({
    model: [fails(503, "Busy"), calls("work", {}), "secret reply", fails(401, `Wrong key ${apiKey}`)],
    assistants: (provider) => [
      createAssistant({
        name: "helper",
        model: "gpt-4o",
        provider: { ...provider, apiKey },
        memory: false,
        tools: [work],
        retry: { initialDelay: 1 },
      }),
    ],
    everloop: { logLevel: "debug", onLog },
  });
  const session = await app.session();
  await session.processMessage("secret question", { id: "good" });
  await expect(session.processMessage("secret question", { id: "bad" })).rejects.toThrow("Wrong key");

  const about = (turnId: string) => ({ sessionId: session.id, turnId, assistant: "helper" });
  await expect
    .poll(() => entries.filter(({ level }) => level !== "debug"))
    .toMatchObject([
      { level: "info", event: "worker.started" },
      { level: "info", event: "model.retried", ...about("good"), attempt: 2, code: "PROVIDER_UNAVAILABLE" },
      { level: "warn", event: "tool.threw", ...about("good"), tool: "work", error: "Refused [redacted]" },
      { level: "info", event: "tool.retried", ...about("good"), tool: "work" },
      { level: "info", event: "turn.finished", ...about("good"), outcome: "completed" },
      { level: "warn", event: "turn.failed", ...about("bad"), code: "PROVIDER_AUTH" },
    ]);
  expect(entries.map(({ event }) => event)).toContain("tool.finished");
  expect(JSON.stringify(entries)).not.toMatch(/secret/);
});
