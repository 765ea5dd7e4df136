// Which models an assistant uses, and with which of its settings.
import { z } from "zod";
import { isAiSdkModel } from "../models/ai-sdk/specification.js";
import { recordIn } from "../models/loose-json.js";
import { providerSchema } from "../models/provider-options.js";
import type { ModelChoice, ModelTarget } from "../models/types.js";

function isModel(value: unknown): value is ModelChoice {
  const { name, generate } = recordIn(value);
  if (typeof value === "string") return value !== "";
  return isAiSdkModel(value) || (typeof generate === "function" && typeof name === "string" && name !== "");
}

export const modelSchema: z.ZodType<ModelChoice> = z.custom<ModelChoice>(isModel, {
  error({ input }) {
    const version = recordIn(input).specificationVersion;
    return typeof input === "object" && /^v[12]$/.test(String(version))
      ? `This AI SDK model has the specification ${version}, and v3 or v4 is needed. Upgrade its provider package`
      : 'Expected a model\'s name, an AI SDK language model such as anthropic("claude-sonnet-5"), or a Model with a name and generate()';
  },
});

export const settingsShape = {
  provider: providerSchema.optional(),
  params: z.record(z.string(), z.unknown()).optional(),
  providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
};

const targetSchema = z.strictObject({ model: modelSchema, ...settingsShape });

export const fallbackSchema: z.ZodType<ModelChoice | ModelTarget> = z.unknown().transform((value, ctx) => {
  const isTarget = !isModel(value) && "model" in recordIn(value);
  const parsed = (isTarget ? targetSchema : modelSchema).safeParse(value);
  for (const { message, path } of parsed.error?.issues ?? []) ctx.addIssue({ code: "custom", message, path });
  return parsed.data ?? z.NEVER;
});

/** `next` with the provider of `first`, unless it has its own. A server's address and ways mean nothing to a model object. */
export function inheriting(first: ModelTarget, next: ModelTarget): ModelTarget {
  const isShared = typeof next.model === "string" || next.model === first.model;
  return { ...next, provider: next.provider ?? (isShared ? first.provider : { timeouts: first.provider?.timeouts }) };
}

/** The model, then its fallbacks. A bare model keeps the first one's settings. */
export function targetsOf(
  first: ModelTarget,
  fallbacks: (ModelChoice | ModelTarget)[],
): [ModelTarget, ...ModelTarget[]] {
  const { params, providerOptions } = first;
  return [
    first,
    ...fallbacks.map((next) => inheriting(first, isModel(next) ? { model: next, params, providerOptions } : next)),
  ];
}

/** Names a setting that no model would ever be sent. */
export function findUnusedSetting(targets: ModelTarget[]): string | undefined {
  const named = targets.filter(({ model }) => typeof model === "string");
  const objects = targets.filter(({ model }) => typeof model !== "string");
  if (
    named.some(
      ({ providerOptions }) => providerOptions && !objects.some((one) => one.providerOptions === providerOptions),
    )
  ) {
    return "has providerOptions, which only an AI SDK model or a Model takes. For a model that is given by name, use params";
  }
  const unused = objects.flatMap(({ provider }) =>
    named.some((one) => one.provider === provider)
      ? []
      : Object.entries(provider ?? {}).filter(
          ([key, value]) => value !== undefined && key !== "timeouts" && key !== "quirks",
        ),
  );
  return (
    unused[0] &&
    `has provider.${unused[0][0]}, which a model object does not use. Pass it to the package that makes the model`
  );
}
