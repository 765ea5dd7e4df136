import type { Source } from "../../protocol/state.js";
import { recordIn, recordsIn, stringIn } from "../loose-json.js";

/** Responses has a citation's fields in the annotation, and Chat Completions one level down. */
export function citationsIn(annotations: unknown): Source[] {
  return recordsIn(annotations)
    .filter(({ type }) => type === "url_citation")
    .map((annotation) => recordIn(annotation.url_citation ?? annotation))
    .map(({ url, title }) => ({ url: stringIn(url), title: stringIn(title) }));
}
