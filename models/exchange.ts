import { hooksPoints, ownPoints } from "./cache-points.js";
import { parseJson, recordIn, stringIn } from "./loose-json.js";
import { measureUsage, silentOverflowWarnings } from "./measure-usage.js";
import type { Delta, ModelReply, Prompt } from "./model.js";
import { promptOf, unsentParamWarnings } from "./prompt.js";
import { checkCallCount, checkReplyLength, JsonNesting } from "./reply-limits.js";
import { routeOf } from "./route.js";
import { settleReply } from "./settle-reply.js";
import { type OutputPlan, planOutput } from "./structured-output.js";
import type { Generation, GenerationRequest, Lesson, Route, Server } from "./types.js";

/** A stream was held to the limits as it came. This also covers calls that came whole, or were encoded twice. */
function checkCalls({ calls = [] }: ModelReply): void {
  checkCallCount(calls.length);
  checkReplyLength(calls.reduce((sum, call) => sum + call.arguments.length, 0));
  for (const { arguments: json } of calls) {
    const inner = json.trimStart().startsWith('"') && parseJson(json);
    new JsonNesting().add(typeof inner === "string" ? inner : json);
  }
}

/** One request to a model, put in the way that its quirks and the lessons describe, and the reading of its reply. */
export class Exchange {
  readonly route: Route;
  readonly prompt: Prompt;
  /** Some of the reply has been passed on. */
  heard = false;
  /** What could not be sent. It is the same at every request. */
  readonly notices: string[];
  private readonly output: OutputPlan | undefined;
  private readonly whole = { text: "", reasoning: "" };
  private passesText: boolean | undefined;

  constructor(
    private readonly request: GenerationRequest,
    lessons: Lesson[],
  ) {
    const ofHook = hooksPoints(request.messages);
    // A hook that sets breakpoints knows more of the server than its address tells.
    const asked: Lesson[] = ofHook.size > 0 ? [{ quirks: { cache: "cache_control" } }] : [];
    const route = routeOf(request.target, lessons);
    this.route =
      route.quirks.cache === "automatic" && asked.length > 0 ? routeOf(request.target, asked.concat(lessons)) : route;
    const { mark, quirks, toolImages } = this.route;
    request.onIdRule?.({ form: quirks.callIds, mark: quirks.replay ? mark : undefined });
    const cachePoints = ofHook.size > 0 ? ofHook : ownPoints(request, quirks);
    this.output = request.outputSchema && planOutput(request.outputSchema, request.tools ?? [], quirks);
    const prompt = promptOf(request, { replayMark: mark, quirks, toolImages, cachePoints }, this.output);
    this.prompt = lessons.reduce((amended, { amend }) => amend?.(amended) ?? amended, prompt);
    this.notices = unsentParamWarnings(request.target);
  }

  /** Equal for two exchanges that would send the same. */
  get fingerprint(): string {
    const { mark, quirks } = this.route;
    const { maxTokensField, streamOptions, placeholder, encryptedReasoning, replyItems, echo, cache } = quirks;
    return JSON.stringify([
      mark,
      maxTokensField,
      streamOptions,
      placeholder,
      encryptedReasoning,
      replyItems,
      echo,
      cache,
      this.prompt,
    ]);
  }

  async server(): Promise<Server> {
    const server = await this.route.server();
    // A hosted MCP tool carries the credentials of its own server.
    const hosted = this.prompt.hostedTools.flatMap(({ authorization, headers }) => [
      authorization,
      ...Object.values(recordIn(headers)),
    ]);
    return { ...server, secrets: [...server.secrets, ...hosted.map(stringIn)] };
  }

  async run(): Promise<Generation> {
    const { request, output, prompt, route, whole } = this;
    const { purpose, cacheKey, signal } = request;
    const reply = await route.model.generate({
      ...prompt,
      purpose,
      cacheKey,
      signal,
      onDelta: (delta) => this.pass(delta),
    });
    checkCalls(reply);
    this.notices.push(...(reply.warnings ?? []));

    const usage = measureUsage(request, reply, whole.reasoning + whole.text);
    const atOutputLimit = (reply.usage?.completionTokens ?? 0) >= (prompt.maxTokens ?? Number.POSITIVE_INFINITY);
    const answerTool = output?.answerTool?.name;
    const settled = settleReply(reply, whole.text, { request, replayMark: route.mark, answerTool, atOutputLimit });
    const { message, finish } = settled;
    if (output && message.content && finish === "stop") new JsonNesting().add(message.content);
    if (output && !this.passesText && message.content) {
      if (finish === "stop") message.content = output.read(message.content);
      request.onDelta?.({ type: "text", text: message.content });
    }
    const { hostedCalls, sources } = reply;
    const warnings = silentOverflowWarnings(request, usage);
    return { ...settled, usage, warnings, hostedCalls, sources };
  }

  // Readers must end up with the stored text, so structured output that may still change is held back until it is whole.
  private pass(delta: Delta): void {
    this.whole[delta.type] += delta.text;
    if (delta.type === "text") {
      this.passesText ??= !this.output || (this.output.verbatim && delta.text.trimStart().startsWith("{"));
      if (!this.passesText) return;
    }
    this.heard = true;
    this.request.onDelta?.(delta);
  }
}
