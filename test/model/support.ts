import { once } from "node:events";
import { createServer } from "node:http";
import { startScriptedModel, streams } from "everloop/testing";
import { generate } from "../../models/generate.js";

export const APIS = ["chat", "responses"] as const;
export const HELLO = [{ role: "user", content: "Hello" }];

export const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });
export const finish = (reason) => delta({}, reason);
export const fragment = (place, name, input) =>
  delta({ tool_calls: [{ ...place, function: { name, arguments: input } }] });
export const DONE = "data: [DONE]\n\n";

export const tool = (name, parameters = { type: "object", properties: {} }) => ({
  name,
  description: name,
  parameters,
});
export const storedCall = (id, name = "f", input = "{}") => ({
  id,
  type: "function",
  function: { name, arguments: input },
});
export const calling = (...tool_calls) => ({ role: "assistant", content: null, tool_calls });
export const result = (tool_call_id, content = "ok") => ({ role: "tool", tool_call_id, content });

/** The transcript after a generation's calls have run. */
export const afterCalls = ({ message }) => [...HELLO, message, ...message.tool_calls.map(({ id }) => result(id))];

/** One generation against a running server, through the real client. */
export async function generateAt(server, { model = "m", provider, params, providerOptions, ...request } = {}) {
  const streamed = { text: "", reasoning: "" };
  const generation = await generate({
    target: { model, params, providerOptions, provider: { ...server.provider, ...provider } },
    purpose: "turn",
    messages: HELLO,
    idSeed: "seed",
    signal: new AbortController().signal,
    onDelta: ({ type, text }) => {
      streamed[type] += text;
    },
    ...request,
  });
  const calls = (generation.message.tool_calls ?? []).map((call) => [
    call.function.name,
    JSON.parse(call.function.arguments),
  ]);
  return { ...generation, text: generation.message.content, calls, streamed };
}

/** One generation against a server that gives `reply`, with the request that it got. */
export async function generateFrom(reply, request = {}) {
  await using server = await startScriptedModel(() => reply);
  const generation = await generateAt(server, request);
  return { ...generation, request: server.requests[0], body: server.requests[0].body };
}

export const assemble = (events, request) => generateFrom(streams(events), request);

export const errorOf = (pending) =>
  pending.then(
    () => Promise.reject(new Error("The generation did not fail.")),
    (error) => error,
  );

/** A loopback server whose bytes and timing are up to the test. */
export async function serveRaw(respond) {
  const server = createServer((request, response) => request.resume().on("end", () => respond(response, request)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    provider: { baseURL: `http://127.0.0.1:${server.address().port}/v1` },
    [Symbol.asyncDispose]: async () => server.close().closeAllConnections(),
  };
}
