// Runs in a thread of check.ts.
import { createContext, Script } from "node:vm";
import { dereference, format, type OutputUnit, type Schema, validate } from "@cfworker/json-schema";
import type { JsonSchema } from "../../protocol/json.js";

export interface CheckTask {
  schema: JsonSchema;
  value: unknown;
  timeoutMs: number;
}

/** `fault` is what is wrong with the value, and `unusable` what is wrong with the schema. */
export type CheckResult = { fault?: string } | { unusable: string } | { timedOut: true };

const FAULTS_SHOWN = 8;
const FAULT_LENGTH = 500;
/** Each of these only says that the faults after it lie in a subschema. */
const SIGNPOSTS = new Set("$ref allOf anyOf properties items prefixItems".split(" "));

/** Patterns in the wild, such as `[\w\-\_]`, are often not valid with the `u` flag that JSON Schema asks for. */
function compile(pattern: string, flags: string | undefined): RegExp {
  try {
    return new RegExp(pattern, flags ?? "u");
  } catch {
    return new RegExp(pattern, flags);
  }
}

/** The deepest first: in a union, they are those of the alternative that came nearest. */
function describe(errors: OutputUnit[]): string {
  const depthOf = ({ instanceLocation }: OutputUnit): number => instanceLocation.split("/").length;
  const causes = errors.filter(({ keyword }) => !SIGNPOSTS.has(keyword)).sort((a, b) => depthOf(b) - depthOf(a));
  const faults = new Set((causes.length > 0 ? causes : errors).map((one) => `${one.instanceLocation}: ${one.error}`));
  return [...faults]
    .slice(0, FAULTS_SHOWN)
    .map((fault) => fault.slice(0, FAULT_LENGTH))
    .join(" ");
}

function check(schema: Schema, value: unknown): CheckResult {
  const lookup = dereference(schema);
  // The validator knows no flags, so each pattern becomes a format. Its name then shows in the fault, too.
  for (const node of Object.values(lookup)) {
    if (typeof node !== "object" || typeof node.pattern !== "string") continue;
    const regex = compile(node.pattern, node.patternFlags);
    format[String(regex)] = (text) => text.search(regex) >= 0;
    Object.assign(node, { pattern: undefined, allOf: [...(node.allOf ?? []), { format: String(regex) }] });
  }
  const { valid, errors } = validate(value, schema, "2020-12", lookup, false);
  return valid ? {} : { fault: describe(errors) };
}

// Not URL.canParse, which on Node 20 starts to refuse Latin-1 letters once it has been called often.
format["whatwg-url"] = (text) => {
  try {
    return Boolean(new URL(text.trim()));
  } catch {
    return false;
  }
};

const [script, context] = [new Script("run()"), createContext()];

export default function checkInTime({ schema, value, timeoutMs }: CheckTask): CheckResult {
  try {
    // A script's timeout stops even a regular expression, and the thread lives on for the next check.
    context.run = () => check(schema as Schema, value);
    return script.runInContext(context, { timeout: timeoutMs });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? { timedOut: true } : { unusable: message.split("\n")[0] ?? "" };
  } finally {
    context.run = undefined;
    for (const name of Object.keys(format)) if (name.startsWith("/")) delete format[name];
  }
}
