import { z } from "zod";
import {
  HOOK_CHANGES,
  type HookContext,
  type HookEvents,
  type Hooks,
  type HookVerdict,
} from "../../assistant/hooks.js";
import { describeIssues } from "../../conversation/validate.js";
import { EverloopError, messageOf } from "../../protocol/errors.js";
import { untilAborted } from "./until-aborted.js";

/** @throws EverloopError `HOOK_FAILED`: a guard that breaks must not let its input through. */
export async function runHook<Name extends keyof HookEvents>(
  hooks: Hooks,
  name: Name,
  event: HookEvents[Name],
  ctx: HookContext,
): Promise<HookVerdict<Name>> {
  const hook = hooks[name];
  if (!hook) return {};
  try {
    // A copy, because the messages are shared with later steps.
    const returned: unknown = await untilAborted(ctx.signal, () => hook(structuredClone(event), ctx));
    if (typeof returned !== "object" || returned === null) return {};
    const parsed = z
      .strictObject({ ...HOOK_CHANGES[name], block: z.string() })
      .partial()
      .safeParse(returned);
    if (!parsed.success) throw new Error(`It returned something it may not. ${describeIssues(parsed.error)}`);
    // As returned, not as parsed, which would drop what a provider needs back with its messages.
    return returned;
  } catch (cause) {
    ctx.signal.throwIfAborted();
    const message = `The ${name} hook failed: ${messageOf(cause)}. Fix the hook, then retry the turn.`;
    throw new EverloopError("HOOK_FAILED", message, { cause });
  }
}
