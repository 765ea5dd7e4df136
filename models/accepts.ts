import { type Attachment, mediaTypeOf, urlOf } from "../conversation/message.js";
import { baseUrlOf } from "./openai/endpoint.js";
import { PRESETS, presetNameFor } from "./openai/providers.js";
import { DEFAULT_QUIRKS } from "./quirks.js";
import { routeOf } from "./route.js";
import type { ModelTarget } from "./types.js";

const OFFICE =
  /^application\/(msword|rtf|vnd\.(openxmlformats-officedocument|ms-excel|ms-powerpoint|oasis\.opendocument\.text))/;
const TEXT = /^text\/|^application\/(json|xml)$/;

/** Whether an image or a file goes to this model as it is. Text that is at hand never does: it can be clipped and searched. */
export function accepts(target: ModelTarget, part: Attachment): boolean {
  const { provider = {} } = target;
  if (typeof target.model !== "string") {
    const { model, quirks } = routeOf(target);
    if (part.type === "file" && !quirks.files) return false;
    return model.accepts?.(part) ?? (part.type !== "file" || mediaTypeOf(part) === "application/pdf");
  }
  if (part.type !== "file") return true;
  const preset = PRESETS[provider.preset ?? presetNameFor(baseUrlOf(provider))];
  if (!(provider.quirks?.files ?? preset.quirks.files ?? DEFAULT_QUIRKS.files)) return false;
  const [type, isLink] = [mediaTypeOf(part), !/^data:/i.test(urlOf(part))];
  if ((provider.api ?? preset.api) !== "responses") return type === "application/pdf" && !isLink;
  // A link often shows no type, and the provider finds it out.
  const isReadableLink = isLink && (TEXT.test(type) || type === "application/octet-stream");
  return type === "application/pdf" || OFFICE.test(type) || isReadableLink;
}
