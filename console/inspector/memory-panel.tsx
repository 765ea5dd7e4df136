import { Pencil, Plus, Search, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MemoryEntry, SessionEvent } from "../../server/api-types.js";
import { formatTime } from "../format.js";
import { LongText } from "../parts/content.js";
import { Dialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { type Page, path, send } from "../state/api.js";
import { useLoaded } from "../state/use-loaded.js";

type Change = { kind: "add" } | { kind: "edit" | "delete"; entry: MemoryEntry };

interface ListProps {
  target: string;
  after?: string;
  revision: string;
  recalled: Set<string>;
  onChange: (change: Change) => void;
}

/** One page, and after a click the next. */
function Memories({ after, ...list }: ListProps): VNode {
  const { target, revision, recalled, onChange } = list;
  const { value, failure } = useLoaded<Page<MemoryEntry, string>>(
    target + (after ? path`&after=${after}` : ""),
    revision,
  );
  const [wantsMore, setWantsMore] = useState(false);
  return (
    <>
      {failure && <p class="note bad">{failure}</p>}
      {value?.items.length === 0 && <p class="hint">No memories here.</p>}
      {value?.items.map((entry) => (
        <article key={entry.id} class="memory">
          <p dir="auto">
            <LongText text={entry.content} />
          </p>
          <footer>
            {recalled.has(entry.id) && <span class="badge running">recalled</span>}
            <span>
              {entry.speaker && `${entry.speaker} · `}
              {formatTime(entry.at)}
            </span>
            <IconButton icon={Pencil} label="Edit this memory" onClick={() => onChange({ kind: "edit", entry })} />
            <IconButton icon={Trash2} label="Delete this memory" onClick={() => onChange({ kind: "delete", entry })} />
          </footer>
        </article>
      ))}
      {value?.next && wantsMore && <Memories {...list} after={value.next} />}
      {value?.next && !wantsMore && (
        <button type="button" class="more" onClick={() => setWantsMore(true)}>
          Older memories
        </button>
      )}
    </>
  );
}

function ChangeDialog({ base, change, onClose }: { base: string; change: Change; onClose: () => void }): VNode {
  const entry = change.kind === "add" ? undefined : change.entry;
  const target = entry ? base + path`/${entry.id}` : base;
  if (change.kind === "delete") {
    return (
      <Dialog
        title="Delete this memory?"
        action="Delete"
        isDangerous
        onSubmit={() => send("DELETE", target)}
        onClose={onClose}
      >
        <p>
          <LongText text={change.entry.content} />
        </p>
      </Dialog>
    );
  }
  return (
    <Dialog
      title={entry ? "Edit the memory" : "Add a memory"}
      action="Save"
      onSubmit={(fields) => send(entry ? "PATCH" : "POST", target, fields)}
      onClose={onClose}
    >
      <label>
        Content <textarea name="content" rows={4} defaultValue={entry?.content} required />
      </label>
    </Dialog>
  );
}

/** `events` are those of the inspected turn: they tell what it recalled, and when it has changed the memory. */
export function MemoryPanel({ userId, events }: { userId: string; events: SessionEvent[] }): VNode {
  const base = path`/users/${userId}/memory`;
  const [query, setQuery] = useState("");
  const [kind, setKind] = useState("fact");
  const [change, setChange] = useState<Change | undefined>(undefined);
  const [edits, setEdits] = useState(0);
  const recalled = events.flatMap((event) =>
    event.type === "memory.recalled" ? event.memories.map(({ id }) => id) : [],
  );

  function closeDialog(): void {
    setChange(undefined);
    setEdits(edits + 1);
  }

  return (
    <>
      <div class="actions">
        {/* A search may cost an embedding, so it waits for Enter. */}
        <label class="search">
          <Search />
          <input
            type="search"
            aria-label="Search memories"
            placeholder="Search"
            onChange={(event) => setQuery(event.currentTarget.value.trim())}
            onInput={(event) => event.currentTarget.value || setQuery("")}
          />
        </label>
        <select aria-label="Kind of memory" value={kind} onChange={(event) => setKind(event.currentTarget.value)}>
          <option value="fact">Facts</option>
          <option value="turn">Past turns</option>
        </select>
        <IconButton icon={Plus} label="Add a memory" onClick={() => setChange({ kind: "add" })} />
      </div>
      <Memories
        key={kind + query}
        target={base + path`?kind=${kind}&query=${query}`}
        revision={`${edits} ${events.length}`}
        recalled={new Set(recalled)}
        onChange={setChange}
      />
      {change && <ChangeDialog base={base} change={change} onClose={closeDialog} />}
    </>
  );
}
