import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../protocol/errors.js";
import { play, sendJson } from "./play.js";
import { type CacheRule, PromptCache } from "./prompt-cache.js";
import { fails, type Reply } from "./replies.js";
import { promptTokensOf, readRequest, type ScriptedRequest } from "./request.js";
import { faultOf } from "./request-rules.js";

type Responder = (request: ScriptedRequest) => Reply | Promise<Reply>;

/** Replies that are used in order, or one function that answers every request. */
export type Script = readonly (Reply | Responder)[] | Responder;

export interface ScriptedModelOptions {
  /** The API that `provider` names. The server speaks both, and Anthropic's too. Default: "chat". */
  api?: "chat" | "responses";
  /** Answers requests for a summary of the conversation. */
  summary?: Reply | Responder;
  /** Answers requests to update memory. Default: no change. */
  memory?: Reply | Responder;
  /** Answers requests for a session's title. */
  title?: Reply | Responder;
  /** Larger requests are rejected as too long. A token is four characters. */
  contextTokens?: number;
  /** Keeps a prompt cache by that provider's rule, and reports its reads and writes as usage. */
  cache?: CacheRule;
  /** `false` leaves the lists of requests empty, for long runs. */
  keepRequests?: boolean;
  /** On 127.0.0.1. Default: any free port. */
  port?: number;
}

export interface RejectedRequest {
  reason: string;
  request: ScriptedRequest;
}

export interface ScriptedModel extends AsyncDisposable {
  baseURL: string;
  /** Pass this to `createAssistant`. */
  provider: { baseURL: string; api: "chat" | "responses" };
  /** The requests that reached the script. */
  requests: ScriptedRequest[];
  /** Requests for summaries, titles and memory updates. They use no entry of the script. */
  backgroundRequests: ScriptedRequest[];
  /** Requests that were invalid or too long. They use no entry of the script. */
  rejected: RejectedRequest[];
  /** The nth of `requests`, from 1, or the first request of either kind that matches, past or future. */
  waitForRequest(which?: number | ((request: ScriptedRequest) => boolean)): Promise<ScriptedRequest>;
  /** Starts again with another script, and empties the lists of requests. */
  reset(script: Script): void;
  close(): Promise<void>;
}

const APIS = [
  ["/chat/completions", "chat"],
  ["/responses", "responses"],
  ["/messages", "messages"],
] as const;
const BACKGROUND_REPLIES = {
  summary: "A summary of the earlier conversation.",
  memory: '{"operations":[]}',
  title: "A conversation",
};

async function readBody(incoming: IncomingMessage): Promise<Record<string, unknown>> {
  const chunks: Buffer[] = [];
  await once(
    incoming.on("data", (chunk: Buffer) => chunks.push(chunk)),
    "end",
  );
  return JSON.parse(Buffer.concat(chunks).toString());
}

/**
 * Starts a loopback server that speaks Chat Completions, Responses and Anthropic's Messages, and answers from `script`.
 * @example
 * await using model = await startScriptedModel([calls("hello", { name: "Ada" }), "I have greeted Ada."]);
 * const greeter = createAssistant({ name: "greeter", model: "gpt-6-luna", provider: model.provider, tools: [hello] });
 */
export async function startScriptedModel(first: Script, options: ScriptedModelOptions = {}): Promise<ScriptedModel> {
  const { api = "chat", contextTokens, keepRequests = true, port = 0 } = options;
  const requests: ScriptedRequest[] = [];
  const backgroundRequests: ScriptedRequest[] = [];
  const rejected: RejectedRequest[] = [];
  const arrivals = new EventEmitter<{ request: [ScriptedRequest, number?] }>().setMaxListeners(0);
  const cache = options.cache && new PromptCache(options.cache);
  let script = first;
  let count = 0;

  function reset(next: Script): void {
    [script, count] = [next, 0];
    for (const list of [requests, backgroundRequests, rejected]) list.length = 0;
  }

  function reject(request: ScriptedRequest, reason: string, code?: string): Reply {
    if (keepRequests) rejected.push({ reason, request });
    return fails(400, reason, { code });
  }

  function choose(request: ScriptedRequest): Reply | Responder {
    const fault = faultOf(request);
    if (fault) return reject(request, fault);
    if (contextTokens !== undefined && promptTokensOf(request) > contextTokens) {
      const reason = `This model's maximum context length is ${contextTokens} tokens. However, your messages resulted in ${promptTokensOf(request)} tokens.`;
      return reject(request, reason, "context_length_exceeded");
    }
    if (request.purpose === "summary" || request.purpose === "memory" || request.purpose === "title") {
      if (keepRequests) backgroundRequests.push(request);
      arrivals.emit("request", request, undefined);
      return options[request.purpose] ?? BACKGROUND_REPLIES[request.purpose];
    }
    if (keepRequests) requests.push(request);
    arrivals.emit("request", request, ++count);
    if (typeof script === "function") return script;
    return script[count - 1] ?? fails(400, `The script has ${script.length} replies, and this is request ${count}.`);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = incoming.url?.split("?")[0] ?? "";
    if (path.endsWith("/models")) return sendJson(response, 200, { object: "list", data: [] });
    const called = APIS.find(([end]) => path.endsWith(end))?.[1];
    if (!called) return sendJson(response, 404, fails(404, `The scripted model does not serve ${path}.`).body);
    const closed = new Promise<void>((resolve) => response.once("close", resolve));
    const request = readRequest(called, await readBody(incoming), incoming.headers, closed);
    const chosen = choose(request);
    const reply = typeof chosen === "function" ? await chosen(request) : chosen;
    const isAnswer = typeof reply === "string" || reply.kind === "answer";
    await play(reply, request, response, isAnswer ? cache?.use(request) : undefined);
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    serve(incoming, response).catch((error: unknown) => {
      // A 400 fails the turn at once, so a mistake in a script shows in the test instead of being retried.
      if (response.headersSent) response.destroy();
      else sendJson(response, 400, fails(400, `The scripted model could not answer: ${messageOf(error)}`).body);
    });
  });
  await once(server.listen({ port, host: "127.0.0.1", backlog: 4096 }), "listening");
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

  const waitForRequest: ScriptedModel["waitForRequest"] = async (which = 1) => {
    const past = typeof which === "number" ? requests[which - 1] : [...requests, ...backgroundRequests].find(which);
    if (past) return past;
    return new Promise((resolve) => {
      arrivals.on("request", function check(request, index): void {
        if (typeof which === "number" ? index !== which : !which(request)) return;
        arrivals.off("request", check);
        resolve(request);
      });
    });
  };

  async function close(): Promise<void> {
    const stopped = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await stopped;
  }

  const provider = { baseURL, api };
  return {
    baseURL,
    provider,
    requests,
    backgroundRequests,
    rejected,
    waitForRequest,
    reset,
    close,
    [Symbol.asyncDispose]: close,
  };
}
