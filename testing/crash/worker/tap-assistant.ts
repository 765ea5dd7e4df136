import type { Assistant, Tool, ToolContext } from "../../../assistant/index.js";
import type { ProviderOptions } from "../../internals.js";
import { addToLedger, delegateOf, returnedBy } from "../../internals.js";
import { pointAt } from "../../model/point-at.js";
import type { ToolWork } from "../notes.js";
import { currentReach } from "./attempts.js";

const tapped = new WeakSet<Assistant>();

/** Reports the boundaries around a tool's function, and enters each of its `ctx.commit` writes in the ledger. */
function tapFunction(tool: Tool, kind: ToolWork["kind"], original: Tool["run"]): Tool["run"] {
  return async (input, ctx) => {
    const reach = currentReach();
    const { idempotencyKey, sessionId } = ctx;
    const work = { kind, tool: tool.name, idempotencyKey, atMostOnce: tool.atMostOnce === true };
    // An attempt that goes on from a checkpoint also goes on numbering its writes from there.
    let { commits, value: lastCheckpoint } = (ctx.lastCheckpoint ?? { commits: 0 }) as {
      commits: number;
      value?: unknown;
    };
    const checkpoint: ToolContext["checkpoint"] = (value) => {
      const saved = ctx.checkpoint({ commits, value }).then(() => reach?.({ phase: "checkpointed", work }));
      saved.catch(() => {});
      return saved;
    };
    const commit: ToolContext["commit"] = (write) => {
      const callback = commits++;
      ctx.commit(async (tx) => {
        const returned = await write(tx);
        await addToLedger(tx, sessionId, { idempotencyKey, callback });
        await reach?.({ phase: "committing", work });
        return returned;
      });
    };
    await reach?.({ phase: "during", work });
    const result = await returnedBy(
      await original.call(tool, input, { ...ctx, commit, checkpoint, lastCheckpoint }),
      ctx,
    );
    await reach?.({ phase: "effect", work: { ...work, commits } });
    return result;
  };
}

/** Points an assistant at the scripted model and taps its tools, also those that it chooses or delegates to later. */
export function tapAssistant(assistant: Assistant, provider: ProviderOptions): void {
  if (tapped.has(assistant)) return;
  tapped.add(assistant);
  pointAt(assistant, provider);

  const toolsFor = assistant.toolsFor.bind(assistant);
  assistant.toolsFor = async (session) =>
    (await toolsFor(session)).map((tool) => {
      const delegate = delegateOf(tool);
      if (delegate) tapAssistant(delegate, provider);
      const reconcile = tool.reconcile && tapFunction(tool, "reconcile", tool.reconcile);
      const compensate: Tool["compensate"] = (input, result, ctx) =>
        tapFunction(tool, "compensate", (_input, own) => tool.compensate?.(input, result, own))(
          input,
          ctx as ToolContext,
        );
      return { ...tool, run: tapFunction(tool, "run", tool.run), reconcile, compensate: tool.compensate && compensate };
    });
}
