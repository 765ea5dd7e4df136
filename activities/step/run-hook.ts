import { z } from "zod";
import { HOOK_CHANGES, type HookEvents, type HookVerdict } from "../../assistant/hooks.js";
import { describeIssues } from "../../conversation/validate.js";
import { EverloopError } from "../../protocol/errors.js";
import { type CodeScope, runUserCode, TimedOut, UserCodeError } from "./user-code.js";

/** @throws EverloopError `HOOK_FAILED`: a guard that breaks must not let its input through. */
export async function runHook<Name extends keyof HookEvents>(
  scope: CodeScope,
  name: Name,
  event: HookEvents[Name],
): Promise<HookVerdict<Name>> {
  const { assistant } = scope;
  const hook = assistant.hooks[name];
  if (!hook) return {};
  const { context } = scope;
  try {
    return await runUserCode(scope, { kind: "hook", name }, async (signal) => {
      const ctx = { ...context, signal };
      // A copy, because the messages are shared with later steps.
      const returned: unknown = await hook(structuredClone(event), ctx);
      if (typeof returned !== "object" || returned === null) return {};
      const parsed = z
        .strictObject({ ...HOOK_CHANGES[name], block: z.string() })
        .partial()
        .safeParse(returned);
      if (!parsed.success) throw new Error(`It returned something it may not. ${describeIssues(parsed.error)}`);
      // As returned, not as parsed, which would drop what a provider needs back with its messages.
      return returned;
    });
  } catch (cause) {
    if (!(cause instanceof UserCodeError)) throw cause;
    const remedy = cause instanceof TimedOut ? "Fix the hook or raise hookTimeout" : "Fix the hook";
    throw new EverloopError(
      "HOOK_FAILED",
      `The ${name} hook failed: ${cause.message}. ${remedy}, then retry the turn.`,
    );
  }
}
