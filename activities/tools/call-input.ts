import type { Tool } from "../../assistant/define-tool.js";
import { parseExact } from "../../conversation/exact-json.js";
import { parseValue } from "../../conversation/schema/parse-value.js";
import { cleanJson } from "../../conversation/text.js";
import type { Json } from "../../protocol/json.js";
import { toJson } from "../../protocol/to-json.js";
import type { TurnScope } from "../step/turn-scope.js";
import { runUserCode, UserCodeError } from "../step/user-code.js";
import type { OpenCall } from "./open-call.js";

export interface CallInput {
  /** What `run` gets. */
  value: unknown;
  /** The same as JSON, which is what a person approves. */
  json: Json;
  /** An approver or a hook has put it in the place of what the model wrote. */
  isChanged?: boolean;
}

type Checked = CallInput | { refusal: string };

function jsonOf(value: unknown, written: unknown): Json {
  try {
    return JSON.parse(cleanJson(toJson(value)));
  } catch {
    // A transform has made something that JSON cannot show, so what it was made from is shown.
    return written as Json;
  }
}

export async function parseInput(scope: TurnScope, tool: Tool, written: unknown): Promise<Checked> {
  try {
    return await runUserCode(scope, { kind: "tool", name: tool.name }, async () => {
      const parsed = await parseValue(tool.input, written, tool.jsonSchema);
      if ("value" in parsed) return { value: parsed.value, json: jsonOf(parsed.value, written) };
      return {
        refusal: `The arguments are not valid, so the tool did not run. ${parsed.fault}. Correct them and call it again.`,
      };
    });
  } catch (error) {
    if (!(error instanceof UserCodeError)) throw error;
    return { refusal: `The arguments could not be read, so the tool did not run: ${error.message}` };
  }
}

/** The model's arguments, or else an approver's, as the `beforeTool` hook and the tool's schema leave them. */
export async function readInput(call: OpenCall, tool: Tool, modelsArguments: string, edited?: Json): Promise<Checked> {
  const { scope } = call;
  const written = edited ?? (parseExact(modelsArguments) as Json);
  const { block, input } = await scope.hook("beforeTool", { tool: tool.name, input: written });
  if (block !== undefined) return { refusal: block };
  return { ...(await parseInput(scope, tool, input ?? written)), isChanged: (edited ?? input) !== undefined };
}

/** The input that was approved, even if a default, a hook or the tool itself would now give another. */
export async function approvedInput(
  { scope }: OpenCall,
  tool: Tool,
  current: Checked,
  approved: Json,
): Promise<Checked> {
  const isApproved = (input: Checked): boolean =>
    "json" in input && JSON.stringify(input.json) === JSON.stringify(approved);
  if ("refusal" in current || isApproved(current)) return current;
  const reread = await parseInput(scope, tool, approved);
  return isApproved(reread)
    ? reread
    : { refusal: "The tool has changed since this call was approved, so it did not run. Call it again." };
}
