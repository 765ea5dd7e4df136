// Turns a request into references, so that storing every one costs next to nothing.

import { digestOf } from "../../conversation/ids.js";
import type { StoredMessage } from "../../conversation/message.js";
import { redactorFor } from "../../conversation/secrets.js";
import type { IdRule } from "../../models/call-ids.js";
import type { GenerationRequest } from "../../models/types.js";
import type { CopyKind } from "../../prisma/store/blobs.js";
import type { Copy, RequestPart, Span } from "../../prisma/store/requests.js";
import { wholeMessages } from "../context/clip.js";
import { plainStubs } from "../context/stubs.js";
import type { Entry } from "../step/context-cache.js";
import type { RecordedRequest } from "../step/model-attempt.js";
import type { TurnScope } from "../step/turn-scope.js";

/** A longer list is stored in pieces of this size, which later steps share. */
const PARTS_PER_COPY = 16;

/** The messages of one request at each stage. */
export interface Stages {
  /** Where those of `built` that stand for the transcript came from. */
  entries: Entry[];
  /** With pointers for images and files. */
  built: StoredMessage[];
  /** The same with those whole, as the hook got them. */
  loaded: StoredMessage[];
}

/** Cached entries keep their message objects, so each is hashed once. */
const names = new WeakMap<object, string>();

function textOf(value: unknown): string {
  // A pointer's bytes are only a cache.
  return JSON.stringify(value, function (this: { type?: string }, key, item) {
    return key === "bytes" && this.type === "blob" ? undefined : item;
  });
}

/** An image that was left out for room has become text. The others stay pointers. */
function withPointers(loaded: StoredMessage, built: StoredMessage): StoredMessage {
  if (!Array.isArray(loaded.content) || !Array.isArray(built.content)) return built;
  const pointers = built.content;
  const isSame = loaded.content.every((part, index) => part.type === pointers[index]?.type);
  const content = loaded.content.map((part, index) => (part.type === "text" ? part : pointers[index]));
  return isSame ? built : ({ ...built, content } as StoredMessage);
}

class Recorder {
  readonly copies: Copy[] = [];

  constructor(private readonly scope: TurnScope) {}

  copy(kind: CopyKind, value: object): string {
    const name = names.get(value) ?? digestOf(textOf(value)).slice(0, 12);
    names.set(value, name);
    const { assistant, secrets } = this.scope;
    // A hook can put anything into a request, and keys are never stored.
    const write = (): string => redactorFor({ env: assistant.env, secrets, models: assistant.targets })(textOf(value));
    this.copies.push({ kind, name, write });
    return name;
  }

  messages(sent: StoredMessage[], { entries, built, loaded }: Stages): RequestPart[] {
    const { recalled, recalledRefs } = this.scope.turn.progress ?? {};
    const places = new Map(
      entries.flatMap(({ message, position }) =>
        wholeMessages.has(message) || plainStubs.has(message) ? [[message, position]] : [],
      ),
    );
    const indexes = sent === loaded ? sent.map((_message, index) => index) : matchAfterHook(sent, loaded);
    const isRecalled = (index: number | undefined): boolean =>
      recalled !== undefined && built[index ?? -1]?.content === recalled;
    const mayQuote = recalled !== undefined && !indexes.some(isRecalled);

    const parts: RequestPart[] = [];
    let spanHasResults = false;
    for (const [place, index] of indexes.entries()) {
      const original = index === undefined ? undefined : (built[index] as StoredMessage);
      const [position, last] = [original && places.get(original), parts.at(-1)];
      if (original && position !== undefined) {
        const [isResult, mark] = [original.role === "tool", plainStubs.has(original) ? "stubs" : undefined] as const;
        const isNext = Array.isArray(last) && last[1] === position - 1;
        // The results of one span are all whole, or all stubs.
        const joins: boolean = isNext && !(isResult && spanHasResults && last[2] !== mark);
        const span: Span = joins ? (last as Span) : [position, position];
        if (!joins) parts.push(span);
        span[1] = position;
        if (mark) span[2] = mark;
        spanHasResults = isResult || (joins && spanHasResults);
      } else if (recalledRefs && isRecalled(index)) {
        parts.push({ recalled: recalledRefs });
      } else {
        const message = original
          ? withPointers(loaded[index as number] as StoredMessage, original)
          : (sent[place] as StoredMessage);
        const kind = !original && mayQuote ? "quoting" : place === 0 && message.role === "system" ? "setup" : "shown";
        parts.push(this.copy(kind, message));
      }
    }
    return this.folded(parts);
  }

  private folded(parts: RequestPart[]): RequestPart[] {
    if (parts.length <= PARTS_PER_COPY) return parts;
    const pieces: RequestPart[] = [];
    while (parts.length > PARTS_PER_COPY) pieces.push(this.copy("setup", parts.splice(0, PARTS_PER_COPY)));
    return [...this.folded(pieces), ...parts];
  }
}

/** A hook gets copies, so the messages that it left alone are found by their content. */
function matchAfterHook(sent: StoredMessage[], loaded: StoredMessage[]): (number | undefined)[] {
  const free = new Map<string, number[]>();
  for (const [index, message] of loaded.entries()) {
    const text = JSON.stringify(message);
    free.set(text, [...(free.get(text) ?? []), index]);
  }
  return sent.map((message) => free.get(JSON.stringify(message))?.shift());
}

export function recordRequest(
  scope: TurnScope,
  request: GenerationRequest,
  stages: Stages,
  idRule?: IdRule,
): RecordedRequest {
  const recorder = new Recorder(scope);
  const { tools = [], hostedTools = [], outputSchema, requireTool, target } = request;
  const settings = {
    params: target.params,
    providerOptions: target.providerOptions,
    // Without their options, which may hold the key to a server.
    hostedTools: hostedTools.length > 0 ? hostedTools.map(({ name }) => name) : undefined,
    outputSchema,
    requireTool,
    idRule: request.messages.some(({ role }) => role === "tool") ? idRule : undefined,
  };
  const record = {
    messages: recorder.messages(request.messages, stages),
    tools: tools.length > 0 ? recorder.copy("setup", tools) : undefined,
    settings: Object.values(settings).some(Boolean) ? recorder.copy("setup", settings) : undefined,
  };
  return { record, copies: recorder.copies };
}
