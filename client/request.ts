// Puts a model call's request together again from the references in its row.

import type { ContentPart, Message, StoredMessage, ToolMessage } from "../conversation/message.js";
import { stubOf } from "../conversation/stub.js";
import { restate } from "../memory/notes.js";
import type { IdRule } from "../models/call-ids.js";
import type { ToolSpec } from "../models/model.js";
import { withSentIds } from "../models/transcript.js";
import { tablesOn } from "../prisma/memory/tables.js";
import { holdsBlob } from "../prisma/store/blobs.js";
import { findMessageFor } from "../prisma/store/former-messages.js";
import { unpackRecord } from "../prisma/store/messages.js";
import { type BlobPart, unpackPart } from "../prisma/store/packed-content.js";
import { type RequestPart, readCopy, type Span } from "../prisma/store/requests.js";
import type { Scope } from "../prisma/store/scope.js";
import { findStep, MODEL_CALL, type StepRecord } from "../prisma/store/steps.js";
import type { TurnRecord } from "../prisma/store/turns.js";
import { EverloopError } from "../protocol/errors.js";
import type { JsonSchema } from "../protocol/json.js";

/** What one model call sent, before it was put into its provider's form. Keys in it read `[redacted]`. */
export interface SentRequest {
  model: string;
  /** In Chat Completions form, with the system message, any summary and recalled memories, as hooks left them. */
  messages: Message[];
  tools: ToolSpec[];
  params: Record<string, unknown>;
  providerOptions?: Record<string, Record<string, unknown>>;
  /** The names of the tools that the provider runs. */
  hostedTools?: string[];
  outputSchema?: JsonSchema;
  requireTool?: boolean;
  /** Some of it has since been removed from the history or from memory, and is left out here. */
  incomplete?: true;
}

type Settings = Partial<SentRequest> & { idRule?: IdRule };

class Rebuilder {
  readonly messages: StoredMessage[] = [];
  isIncomplete = false;

  constructor(
    private readonly scope: Scope,
    private readonly userId: string,
    private readonly turn: TurnRecord,
  ) {}

  async add(parts: RequestPart[]): Promise<void> {
    for (const part of parts) {
      if (Array.isArray(part)) await this.addStored(...part);
      else await (typeof part === "string" ? this.addCopy(part) : this.addRecalled(part.recalled));
    }
  }

  private async addStored(...[from, to, mark]: Span): Promise<void> {
    for (let position = from; position <= to; position++) {
      const record = await findMessageFor(this.scope, this.turn, position);
      const whole = record && (await unpackRecord(this.scope, record)).message;
      const message = mark && whole?.role === "tool" ? await this.toStub(position, whole) : whole;
      if (message) this.messages.push(message);
      else this.isIncomplete = true;
    }
  }

  /** The tool's name is in the message that made the call, which stands before the step's results. */
  private async toStub(position: number, result: ToolMessage): Promise<ToolMessage | undefined> {
    for (let earlier = position - 1; ; earlier--) {
      const message = (await findMessageFor(this.scope, this.turn, earlier))?.message;
      if (message?.role === "tool") continue;
      const calls = message?.role === "assistant" ? message.tool_calls : undefined;
      const tool = calls?.find(({ id }) => id === result.tool_call_id)?.function.name;
      return tool === undefined ? undefined : { ...result, content: stubOf(position, result.content, tool) };
    }
  }

  private async addCopy(name: string): Promise<void> {
    const copy = await readCopy<Message | RequestPart[]>(this.scope, name);
    if (Array.isArray(copy)) return this.add(copy);
    if (!copy) this.isIncomplete = true;
    else if (!Array.isArray(copy.content)) this.messages.push(copy);
    else this.messages.push({ ...copy, content: await this.withBytes(copy.content) } as Message);
  }

  private async withBytes(parts: (ContentPart & { blob?: BlobPart })[]): Promise<ContentPart[]> {
    const whole: ContentPart[] = [];
    for (const part of parts) {
      if (!part.blob) whole.push(part);
      else if (await holdsBlob(this.scope, part.blob.digest)) whole.push(await unpackPart(this.scope, part.blob));
      else this.isIncomplete = true;
    }
    return whole;
  }

  private async addRecalled(refs: string): Promise<void> {
    const { text, isWhole } = await restate(tablesOn(this.scope.queries, this.scope.dialect), this.userId, refs);
    if (text) this.messages.push({ role: "user", content: text });
    this.isIncomplete ||= !isWhole;
  }
}

async function findRecalledRefs(scope: Scope, parts: RequestPart[]): Promise<string | undefined> {
  for (const part of parts.toReversed()) {
    if (typeof part === "object" && "recalled" in part) return part.recalled;
    const copy = typeof part === "string" && (await readCopy<Message | RequestPart[]>(scope, part));
    const refs = Array.isArray(copy) && (await findRecalledRefs(scope, copy));
    if (refs) return refs;
  }
  return undefined;
}

/** The memories that a turn was told, without those forgotten since. `undefined` if it stored no request. */
export async function readRecalled(scope: Scope, userId: string, steps: StepRecord[]): Promise<string | undefined> {
  // A custom loop's strategies are told none.
  const request = steps.find(({ request, messagePosition }) => request && messagePosition !== null)?.request;
  if (!request) return undefined;
  const refs = await findRecalledRefs(scope, request.messages);
  return refs ? (await restate(tablesOn(scope.queries, scope.dialect), userId, refs)).text : "";
}

function explainAbsence({ copiedFrom }: TurnRecord, call: StepRecord | undefined): string {
  if (!call) return "there was no such model call. Take its number from turn.steps()";
  if (copiedFrom !== null) return `the turn ran in the session "${copiedFrom}". Ask that one`;
  if (call.status === "open") return "the call is still running. Ask again when it has ended";
  return "it was stopped before it was sent, or ran on Everloop 0.1.0";
}

/** @throws EverloopError `REQUEST_NOT_FOUND` */
export async function readRequest(scope: Scope, userId: string, turn: TurnRecord, step: number): Promise<SentRequest> {
  const call = await findStep(scope, { turnId: turn.id, step, callIndex: MODEL_CALL });
  if (!call?.request) {
    const message = `No request is stored for step ${step} of the turn "${turn.id}": ${explainAbsence(turn, call)}.`;
    throw new EverloopError("REQUEST_NOT_FOUND", message);
  }
  const { messages, tools, settings } = call.request;
  const rebuilder = new Rebuilder(scope, userId, turn);
  await rebuilder.add(messages);
  const { idRule = { form: "any" }, ...rest }: Settings =
    (settings && (await readCopy<Settings>(scope, settings))) || {};
  return {
    model: call.name,
    messages: withSentIds(rebuilder.messages, idRule),
    tools: (tools && (await readCopy<ToolSpec[]>(scope, tools))) || [],
    params: {},
    ...rest,
    ...(rebuilder.isIncomplete && { incomplete: true }),
  };
}
