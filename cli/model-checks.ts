// What `doctor` finds out about models. No model is called.
import type { Assistant, ModelTarget } from "../index.js";
import { classifyError, endpointOf, listModels, memoryTargetOf, modelNameOf, serverOf } from "./internals.js";

export type Verdict = [status: "ok" | "warning" | "failed", detail: string];

/** An assistant's model, its fallbacks and its memory's, each once. */
export function targetsIn({ targets, memory }: Assistant): ModelTarget[] {
  const all = memory ? [...targets, memoryTargetOf(targets[0], memory)] : targets;
  return all.filter(
    ({ model, provider }, index) => all.findIndex((one) => one.model === model && one.provider === provider) === index,
  );
}

function shutdownOf(name: string, given: unknown): Verdict | undefined {
  const date = new Date(typeof given === "number" ? given * 1000 : String(given));
  if (!given || Number.isNaN(date.getTime())) return undefined;
  const day = date.toISOString().slice(0, 10);
  return date.getTime() > Date.now()
    ? ["warning", `${name} shuts down on ${day}. Choose another model before then.`]
    : ["failed", `${name} shut down on ${day}. Choose another model.`];
}

/** With `online`, the server is asked for its list of models. @throws EverloopError for bad settings or a refusal */
export async function checkModel(target: ModelTarget, online: boolean): Promise<Verdict> {
  const { model, provider } = target;
  if (typeof model !== "string") {
    const kind = "generate" in model ? "a Model of the app's own" : `an AI SDK model of ${model.provider}`;
    return ["ok", `${modelNameOf(target)}, ${kind} (not called)`];
  }
  const endpoint = endpointOf(provider);
  const { url, apiKey, preset } = endpoint;
  const place = `${model} at ${url.origin}${url.pathname}, ${apiKey ? "with a key" : "without a key"}`;
  // Azure lists models, and `model` names a deployment.
  if (!online || preset.startsWith("azure")) return ["ok", `${place} (not called)`];
  const listed = await listModels(endpoint).catch((error: unknown) => {
    throw classifyError(error, serverOf(endpoint), model);
  });
  const entry = listed.find(({ id }) => id === model || id === `${model}:latest` || id === `models/${model}`);
  if (!entry) return ["warning", `${place}. The server does not list it: check the name.`];
  return (
    shutdownOf(model, entry.shutdown_date ?? entry.expiration_date ?? entry.deprecation) ?? [
      "ok",
      `${place}, and listed`,
    ]
  );
}
