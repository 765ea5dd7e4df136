// What a tool call's row says for the sake of a later rewind.

import type { Tool } from "../../assistant/define-tool.js";
import type { Effect } from "../../prisma/store/steps.js";
import type { CallInput } from "./call-input.js";
import type { OpenCall } from "./open-call.js";
import { isResponse } from "./read-pending.js";

export const NO_EFFECT: Effect = { none: true };

/** From the call's start, so that one which breaks off counts as having acted. */
export function effectOf({ scope }: OpenCall, tool: Tool, { json, isChanged }: Omit<CallInput, "value">): Effect {
  if (tool.sideEffects === false) return NO_EFFECT;
  return tool.compensate ? { assistant: scope.assistant.name, input: json } : isChanged ? { input: json } : {};
}

export function effectOfResult(tool: Tool, value: unknown): Effect {
  if (value instanceof Error || (isResponse(value) && !value.ok)) return NO_EFFECT;
  return tool.compensate && typeof value === "string" ? { isText: true } : {};
}
