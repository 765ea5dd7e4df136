import { type Schema, Validator } from "@cfworker/json-schema";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import type { JsonSchema } from "../../protocol/json.js";

const FENCED = /^\s*```(?:json)?\s*\n([\s\S]*?)\n\s*```\s*$/i;
const FAULTS_SHOWN = 8;

/** The reply as JSON text that fits the schema, or what is wrong with it. */
export function checkOutput(reply: string, schema: JsonSchema): { json: string } | { fault: string } {
  const json = FENCED.exec(reply)?.[1] ?? reply;
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    return { fault: `It is not JSON (${messageOf(error)})` };
  }
  try {
    // A copy, because the validator marks the objects of the schema that it is given.
    const { valid, errors } = new Validator(structuredClone(schema) as Schema, "2020-12", false).validate(value);
    const faults = errors.slice(0, FAULTS_SHOWN).map((error) => `${error.instanceLocation}: ${error.error}`);
    return valid ? { json } : { fault: faults.join(" ") };
  } catch (cause) {
    const message = `The message's schema cannot be used: ${messageOf(cause).split("\n")[0]}. Send the message with a valid JSON Schema.`;
    throw new EverloopError("INVALID_ARGUMENT", message, { cause });
  }
}
