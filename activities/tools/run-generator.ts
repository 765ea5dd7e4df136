// A tool that is an async generator. Its yields are its progress.
import { setImmediate as nextTick } from "node:timers/promises";
import type { ToolContext } from "../../assistant/tool-context.js";
import { bytesIn, toJson } from "../../protocol/to-json.js";

function isAsyncGenerator(value: unknown): value is AsyncGenerator<unknown, unknown> {
  return Object.prototype.toString.call(value) === "[object AsyncGenerator]";
}

/** What `run` returned. For a generator, that is what it returns in the end, or else what it yielded last. */
export async function returnedBy(steps: unknown, { progress, signal }: ToolContext): Promise<unknown> {
  if (!isAsyncGenerator(steps)) return steps;
  let last: unknown;
  try {
    for (;;) {
      const { done, value } = await steps.next();
      if (done) return value === undefined ? last : value;
      last = value;
      if (value !== undefined) progress(describeStep(value));
      // A generator that never waits would keep its own timeout from firing.
      await nextTick();
      signal.throwIfAborted();
    }
  } finally {
    await steps.return(undefined);
  }
}

/** The value may turn out to be the result, so nothing in it is used up, and what cannot be shown is no error. */
function describeStep(value: unknown): string {
  const label = (item: unknown): string => Object.prototype.toString.call(item);
  const isLeftUnread = (item: object): boolean =>
    bytesIn(item) !== undefined || typeof Object(item).next === "function";
  try {
    const json = toJson(value, (item) => (isLeftUnread(item) ? label(item) : undefined));
    return typeof json === "string" ? json : JSON.stringify(json);
  } catch {
    return label(value);
  }
}
