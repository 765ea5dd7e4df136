import { type Attachment, mediaTypeOf, urlOf } from "../conversation/message.js";
import { baseUrlOf } from "./openai/endpoint.js";
import { PRESETS, presetNameFor } from "./openai/providers.js";
import { DEFAULT_QUIRKS } from "./quirks.js";
import type { ModelTarget } from "./types.js";

const OFFICE =
  /^application\/(msword|rtf|vnd\.(openxmlformats-officedocument|ms-excel|ms-powerpoint|oasis\.opendocument\.text))/;
const TEXT = /^text\/|^application\/(json|xml)$/;

/** Whether a file goes to this model as a file. Text that is at hand never does: it can be clipped and searched. */
export function acceptsFile({ provider = {} }: ModelTarget, part: Attachment): boolean {
  const preset = PRESETS[provider.preset ?? presetNameFor(baseUrlOf(provider))];
  if (!(provider.quirks?.files ?? preset.quirks.files ?? DEFAULT_QUIRKS.files)) return false;
  const [type, isLink] = [mediaTypeOf(part), !/^data:/i.test(urlOf(part))];
  if ((provider.api ?? preset.api) !== "responses") return type === "application/pdf" && !isLink;
  // A link often shows no type, and the provider finds it out.
  const isReadableLink = isLink && (TEXT.test(type) || type === "application/octet-stream");
  return type === "application/pdf" || OFFICE.test(type) || isReadableLink;
}
