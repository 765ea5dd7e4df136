import type { Assistant } from "../../assistant/index.js";
import { type ModelTarget, modelNameOf, type ProviderOptions } from "../internals.js";

/** Has all of an assistant's own models answered by `provider`. Returns the function that undoes this. */
export function pointAt(assistant: Assistant, provider: ProviderOptions): () => void {
  const targets = [...assistant.targets, assistant.memory || {}, assistant.titles || {}] as Partial<ModelTarget>[];
  const before = targets.map(({ model, provider }) => ({ model, provider }));
  for (const target of targets) {
    // A model object would call its real provider, so only its name is kept.
    if (target.model) target.model = modelNameOf({ model: target.model });
    target.provider = provider;
  }
  return () => {
    for (const [index, target] of targets.entries()) Object.assign(target, before[index]);
  };
}
