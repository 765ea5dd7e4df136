import { BASE_URL_FORM, isBaseUrl } from "../provider-options.js";
import { ModelError, type ProviderOptions } from "../types.js";
import { PRESETS, type ProviderName, presetNameFor } from "./providers.js";

/** Where requests go, once options and environment are put together. */
export interface Endpoint {
  url: URL;
  preset: ProviderName;
  api: "chat" | "responses";
  apiKey: string | undefined;
  keyHeader: "authorization" | "api-key";
  headers: Record<string, string>;
  /** Sent as the model, when it came from an address that no longer holds it. */
  deployment?: string;
}

const OPENAI_URL = "https://api.openai.com/v1";

function environmentUrl(): string {
  return process.env.OPENAI_BASE_URL?.trim() || OPENAI_URL;
}

export function baseUrlOf({ baseURL }: ProviderOptions = {}): URL {
  const text = baseURL ?? environmentUrl();
  if (isBaseUrl(text)) return new URL(text);
  const setting = baseURL === undefined ? "OPENAI_BASE_URL" : "provider.baseURL";
  throw new ModelError("fatal", "INVALID_SETTINGS", `${setting} must be ${BASE_URL_FORM}.`);
}

// A fallback or a local model on another server must not be handed the key that is meant for this one.
function environmentKeyFor(url: URL): string | undefined {
  const home = environmentUrl();
  return URL.canParse(home) && new URL(home).origin === url.origin ? process.env.OPENAI_API_KEY : undefined;
}

export function endpointOf(provider: ProviderOptions = {}): Endpoint {
  const url = baseUrlOf(provider);
  const preset = provider.preset ?? presetNameFor(url);
  const headers = provider.headers ?? {};
  const apiKey = (provider.apiKey ?? environmentKeyFor(url))?.trim() || undefined;
  if (apiKey && /[^ -~]/.test(apiKey)) {
    const message = "The API key holds a line break or a character that is not ASCII. Copy it again.";
    throw new ModelError("fatal", "PROVIDER_AUTH", message);
  }
  if (
    !apiKey &&
    presetNameFor(url) === "openai" &&
    !Object.keys(headers).some((name) => /^authorization$/i.test(name))
  ) {
    throw new ModelError(
      "fatal",
      "MISSING_API_KEY",
      "There is no API key for OpenAI. Set OPENAI_API_KEY or provider.apiKey, or point OPENAI_BASE_URL at a local server.",
    );
  }
  const api = provider.api ?? PRESETS[preset].api ?? "chat";
  const keyHeader = provider.quirks?.keyHeader ?? PRESETS[preset].quirks.keyHeader ?? "authorization";
  const [, root, deployment] = /^(.*\/openai)\/deployments\/([^/]+)/.exec(url.pathname) ?? [];
  if (api === "chat" || !deployment) return { url, preset, api, apiKey, keyHeader, headers };
  // Azure serves Responses only at its versionless address.
  url.pathname = `${root}/v1`;
  url.searchParams.delete("api-version");
  return { url, preset, api, apiKey, keyHeader, headers, deployment };
}
