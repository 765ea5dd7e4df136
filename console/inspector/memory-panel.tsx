import { Pencil, Plus, Search, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { sliceText } from "../../conversation/text.js";
import type { MemoryEntry, SessionEvent } from "../../server/api-types.js";
import { formatTime } from "../format.js";
import { LongText } from "../parts/content.js";
import { type Ask, Dialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { usePages } from "../parts/pages.js";
import { Problem } from "../parts/problem.js";
import { get, type Page, path, send, withQuery } from "../state/api.js";
import { confirm } from "../state/notices.js";
import { useLoaded } from "../state/use-loaded.js";
import { useSettled } from "../state/use-settled.js";

const RELATED = 20;

interface Props {
  userId: string;
  /** Those of the inspected turn, which tell what it recalled. */
  events: SessionEvent[];
  revision: number;
  ask: Ask;
}

/** A Save whose answer was lost may have worked, so a fact that is there is not stored again. */
async function addOnce(base: string, content: string): Promise<void> {
  const { items } = await get<Page<MemoryEntry, string>>(
    withQuery(base, { kind: "fact", contains: sliceText(content, 0, 200) }),
  );
  if (!items.some((entry) => entry.content === content)) await send("POST", base, { content });
}

export function MemoryPanel({ userId, events, revision, ask }: Props): VNode {
  const base = path`/users/${userId}/memory`;
  const [typed, setTyped] = useState("");
  const [query, setQuery] = useState("");
  const [kind, setKind] = useState("fact");
  const [edits, setEdits] = useState(0);
  const contains = useSettled(typed.trim());
  const changes = `${edits} ${revision} ${events.length}`;
  const { items, hasMore, footer } = usePages<MemoryEntry>(withQuery(base, { kind, contains }), changes);
  // A search by meaning may cost an embedding, so it waits for Enter.
  const ranked = useLoaded<Page<MemoryEntry, string>>(
    query ? withQuery(base, { kind, query, limit: RELATED }) : undefined,
    edits,
  );
  const related = ranked.value?.items.filter(({ id }) => !items?.some((entry) => entry.id === id)) ?? [];
  const recalled = events.flatMap((event) =>
    event.type === "memory.recalled" ? event.memories.map(({ id }) => id) : [],
  );

  function find(text: string): void {
    setTyped(text);
    setQuery("");
  }

  function write(entry?: MemoryEntry): void {
    async function save({ content = "" }: Record<string, string>): Promise<void> {
      await (entry ? send("PATCH", base + path`/${entry.id}`, { content }) : addOnce(base, content));
      setEdits((count) => count + 1);
      confirm("The memory is saved.");
      if (entry) return;
      find("");
      setKind("fact");
    }
    ask((onClose) => (
      <Dialog title={entry ? "Edit the memory" : "Add a memory"} action="Save" onSubmit={save} onClose={onClose}>
        <label>
          Content <textarea name="content" dir="auto" rows={4} defaultValue={entry?.content} required />
        </label>
      </Dialog>
    ));
  }

  function remove({ id, content }: MemoryEntry): void {
    const submit = (): Promise<void> => send("DELETE", base + path`/${id}`).then(() => setEdits((count) => count + 1));
    ask((onClose) => (
      <Dialog title="Delete this memory?" action="Delete" isDangerous onSubmit={submit} onClose={onClose}>
        <p>
          <LongText text={content} />
        </p>
      </Dialog>
    ));
  }

  const show = (entry: MemoryEntry): VNode => (
    <article key={entry.id} class="card memory">
      <p dir="auto">
        <LongText text={entry.content} />
      </p>
      <footer>
        {recalled.includes(entry.id) && <span class="badge running">recalled</span>}
        <span>
          {entry.speaker && `${entry.speaker} · `}
          {formatTime(entry.at)}
        </span>
        <IconButton icon={Pencil} label="Edit this memory" onClick={() => write(entry)} />
        <IconButton icon={Trash2} label="Delete this memory" onClick={() => remove(entry)} />
      </footer>
    </article>
  );

  return (
    <>
      <div class="actions">
        <label class="search">
          <Search />
          <input
            type="search"
            aria-label="Search memories"
            placeholder="Search"
            maxLength={500}
            value={typed}
            onInput={(event) => find(event.currentTarget.value)}
            onKeyDown={({ key }) => key === "Enter" && setQuery(typed.trim())}
          />
        </label>
        <select aria-label="Kind of memory" value={kind} onChange={(event) => setKind(event.currentTarget.value)}>
          <option value="fact">Facts</option>
          <option value="turn">Past turns</option>
        </select>
        <IconButton icon={Plus} label="Add a memory" onClick={() => write()} />
      </div>
      {items?.length === 0 && (
        <p class="hint">
          {contains
            ? `None ${hasMore ? "on this page " : ""}has these words.`
            : `Nothing of this kind is remembered about ${userId}.`}
        </p>
      )}
      {items?.map(show)}
      {footer}
      {contains && !query && <small>Enter also finds related ones.</small>}
      <Problem text={ranked.failure} />
      {ranked.value && (
        <small>{related.length > 0 ? `Related, from the best ${RELATED} matches` : "No others are related."}</small>
      )}
      {related.map(show)}
    </>
  );
}
