// How a session is found by its id, its title and its metadata. These rows are apart from the session's own, which
// every step changes.
import { digestOf } from "../../conversation/ids.js";
import { cleanJson } from "../../conversation/text.js";
import type { Json } from "../../protocol/json.js";
import type { SessionLabel, SessionText } from "../generated/sqlite/client.js";
import type { SessionRecord } from "../records.js";
import { type Reach, Table } from "./table.js";

export const textTable = new Table<SessionText>("everloop_session_texts");
export const labelTable = new Table<SessionLabel>("everloop_session_labels");

/** A sigma's lower case depends on its place in the word, which a search for a part does not know. */
export function foldCase(text: string): string {
  return text.normalize("NFC").toLowerCase().replaceAll("ς", "σ");
}

function withSortedKeys(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withSortedKeys);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, item]) => [key, withSortedKeys(item)]));
}

export function labelsOf(metadata: Record<string, Json>): string[] {
  return Object.entries(metadata).map(([key, value]) => digestOf(key, cleanJson(withSortedKeys(value))));
}

export async function indexText(reach: Reach, { id, title }: SessionRecord): Promise<void> {
  await textTable.insert(reach, [{ sessionId: id, text: foldCase(`${id} ${title ?? ""}`) }]);
}

export async function indexLabels(reach: Reach, { id, metadata }: SessionRecord): Promise<void> {
  await labelTable.insert(
    reach,
    labelsOf(metadata ?? {}).map((label) => ({ sessionId: id, label })),
  );
}
