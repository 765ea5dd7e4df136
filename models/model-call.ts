import { fetchOptionsFor } from "../conversation/proxy.js";
import { cleanJson } from "../conversation/text.js";
import { replyError } from "./classify-error.js";
import { measureUsage, silentOverflowWarnings } from "./measure-usage.js";
import type { Adapter, Prompt } from "./openai/adapter.js";
import { chat } from "./openai/chat.js";
import { clientAt } from "./openai/client.js";
import type { Endpoint } from "./openai/endpoint.js";
import { type Deadlines, readStream } from "./openai/read-stream.js";
import { responses } from "./openai/responses.js";
import { promptOf } from "./prompt.js";
import type { Quirks } from "./quirks.js";
import { ReplyText } from "./reply-text.js";
import { settleReply } from "./settle-reply.js";
import { type OutputPlan, planOutput } from "./structured-output.js";
import type { Delta, Generation, GenerationRequest } from "./types.js";

const ADAPTERS: Record<Endpoint["api"], Adapter> = { chat, responses };
const FIRST_CHUNK_MS = 300_000;
const TOTAL_MS = 1_800_000;
// How `JSON.stringify` prints NUL and half of a surrogate pair.
const UNCLEAN = /\\u(0000|d[89a-f])/;

/** One request to a provider, put in the way that `quirks` describes, and the reading of its reply. */
export class ModelCall {
  readonly body: string;
  /** Some of the reply has been passed on. */
  heard = false;
  private readonly adapter: Adapter;
  private readonly output: OutputPlan | undefined;
  private readonly prompt: Prompt;
  private passesText: boolean | undefined;

  constructor(
    private readonly request: GenerationRequest,
    private readonly endpoint: Endpoint,
    private readonly replayMark: string,
    private readonly quirks: Quirks,
  ) {
    const onChat = endpoint.api === "chat";
    this.adapter = ADAPTERS[endpoint.api];
    this.output = request.outputSchema && planOutput(request.outputSchema, request.tools ?? [], quirks);
    const destination = {
      replayMark,
      quirks: onChat ? quirks : { ...quirks, messageNames: false },
      toolImages: !onChat,
    };
    this.prompt = promptOf(request, destination, this.output);
    const body = this.adapter.body(this.prompt, quirks);
    const json = JSON.stringify(body);
    this.body = UNCLEAN.test(json) ? cleanJson(body) : json;
  }

  async run(): Promise<Generation> {
    const { request, quirks, output, replayMark } = this;
    const text = new ReplyText(quirks.thinkTags, (delta) => this.pass(delta));
    const assembler = this.adapter.assembler(text, quirks);
    const deadlines = this.deadlines();
    const { sawDone } = await readStream(
      (signal) => this.send(signal, deadlines),
      assembler,
      deadlines,
      request.signal,
    );
    text.end();

    const reply = assembler.reply();
    if (!reply.finish && (quirks.finishReasonRequired || !sawDone)) {
      const hint = sawDone ? " If this server never sends one, set provider.quirks.finishReasonRequired to false." : "";
      throw replyError(`The reply was cut off: it ended with no finish reason.${hint}`);
    }
    const usage = measureUsage(request, reply, text.whole.reasoning + text.whole.text);
    const atOutputLimit = reply.usage.completion >= (this.prompt.maxTokens ?? Number.POSITIVE_INFINITY);
    const answerTool = output?.answerTool?.name;
    const settled = settleReply(reply, text.whole.text, { request, replayMark, answerTool, atOutputLimit });
    const { message, finish } = settled;
    if (output && !this.passesText && message.content) {
      if (finish === "stop") message.content = output.read(message.content);
      request.onDelta?.({ type: "text", text: message.content });
    }
    return { ...settled, usage, warnings: silentOverflowWarnings(request, usage) };
  }

  private deadlines(): Deadlines {
    const {
      firstChunkMs = FIRST_CHUNK_MS,
      idleMs = this.adapter.defaultIdleMs,
      totalMs = TOTAL_MS,
    } = this.request.target.provider?.timeouts ?? {};
    return { firstChunkMs, idleMs, totalMs };
  }

  private async send(signal: AbortSignal, { firstChunkMs, idleMs, totalMs }: Deadlines): Promise<Response> {
    const headers = { "content-type": "application/json", "x-everloop-purpose": this.request.purpose };
    const fetchOptions = await fetchOptionsFor(Math.max(firstChunkMs, idleMs));
    return clientAt(this.endpoint)
      .post(this.adapter.path, { body: this.body, headers, signal, fetchOptions, timeout: Math.ceil(totalMs) })
      .asResponse();
  }

  // Readers must end up with the stored text, so structured output that may still change is held back until it is whole.
  private pass(delta: Delta): void {
    if (delta.type === "text") {
      this.passesText ??= !this.output || (this.output.verbatim && delta.text.trimStart().startsWith("{"));
      if (!this.passesText) return;
    }
    this.heard = true;
    this.request.onDelta?.(delta);
  }
}
