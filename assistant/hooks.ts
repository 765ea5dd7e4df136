import { z } from "zod";
import type { AssistantMessage, Content, Message } from "../conversation/message.js";
import { contentSchema, findTranscriptFault, messageSchema } from "../conversation/transcript.js";
import { functionSchema } from "../conversation/validate.js";
import type { Secrets } from "../protocol/app-types.js";
import type { Json } from "../protocol/json.js";
import type { Outcome } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";
import type { Env } from "./tool-context.js";

export interface HookContext {
  sessionId: string;
  userId: string;
  turnId: string;
  env: Pick<Env, "get">;
  secrets: Readonly<Secrets>;
  signal: AbortSignal;
}

/** What each hook is told. */
export interface HookEvents {
  /** Also runs for a steer. */
  beforeTurn: { message: Content };
  afterTurn: { outcome: Outcome; response: string; usage: Usage };
  beforeModel: { step: number; model: string; messages: Message[] };
  afterModel: { step: number; model: string; message: AssistantMessage; usage: Usage };
  beforeTool: { tool: string; input: Json };
  afterTool: { tool: string; input: Json; result: Content; isError: boolean };
}

/** What each hook may change. */
export interface HookChanges {
  beforeTurn: { message: Content };
  afterTurn: { response: string };
  beforeModel: { messages: Message[]; params: Record<string, unknown> };
  afterModel: { message: AssistantMessage };
  beforeTool: { input: Json };
  afterTool: { result: Content };
}

/** `block` ends the turn as `refused` with that reply, or for a tool becomes its error result. */
export type HookVerdict<Name extends keyof HookEvents> = Partial<HookChanges[Name] & { block: string }>;

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only observes returns nothing
type Returned<Name extends keyof HookEvents> = HookVerdict<Name> | undefined | void;

export type Hooks = {
  [Name in keyof HookEvents]?: (event: HookEvents[Name], ctx: HookContext) => Returned<Name> | Promise<Returned<Name>>;
};

const transcript = z.array(messageSchema).superRefine((messages, ctx) => {
  const fault = findTranscriptFault(messages);
  if (fault) ctx.addIssue(fault);
});

export const HOOK_CHANGES: Record<keyof HookEvents, z.ZodRawShape> = {
  beforeTurn: { message: contentSchema },
  afterTurn: { response: z.string() },
  beforeModel: { messages: transcript, params: z.record(z.string(), z.unknown()) },
  afterModel: { message: messageSchema.refine((message) => message.role === "assistant", "Keep the role assistant") },
  beforeTool: { input: z.json() },
  afterTool: { result: contentSchema },
};

export const hooksSchema: z.ZodType = z.strictObject(
  Object.fromEntries(Object.keys(HOOK_CHANGES).map((name) => [name, functionSchema().optional()])),
);
