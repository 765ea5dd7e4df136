// The part of the AI SDK's language model specification that Everloop uses. It is the same in v3 and v4, but for files.
import { recordIn } from "../loose-json.js";

/** A language model of any AI SDK provider package, such as `anthropic("claude-sonnet-5")`. */
export interface AiSdkModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls?: unknown;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

export function isAiSdkModel(value: unknown): value is AiSdkModel {
  const { specificationVersion, modelId, doStream } = recordIn(value);
  return (
    (specificationVersion === "v3" || specificationVersion === "v4") &&
    typeof modelId === "string" &&
    typeof doStream === "function"
  );
}

/** Whose API the model speaks, as its package's tools and options are named: "anthropic", also on Vertex. */
export function makerOf({ provider }: AiSdkModel): string {
  return /anthropic/.test(provider) ? "anthropic" : String(provider).replace(/\..*/s, "");
}
