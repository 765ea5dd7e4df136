import { Check, ChevronRight, CircleAlert, LoaderCircle, Wrench } from "lucide-preact";
import { Component, type VNode } from "preact";
import { useState } from "preact/hooks";
import { callsOf, textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import type { Content, HistoryEntry, ToolCall, TurnInfo } from "../../server/api-types.js";
import { formatTime } from "../format.js";
import { Attachments, LongText, Value } from "../parts/content.js";
import { Markdown } from "../parts/markdown.js";
import { isStored } from "../state/drafts.js";
import type { SessionStore } from "../state/session-store.js";
import { type TurnActions, TurnFooter } from "./turn-footer.js";

interface Props {
  store: SessionStore;
  turn: TurnInfo | undefined;
  entries: HistoryEntry[];
  actions: TurnActions;
}

/** `label` marks what stands in the user's place but was not typed by them. */
function Sent({ content, label }: { content: Content; label?: string }): VNode {
  return (
    <div class={label ? "aside" : "sent"} dir="auto">
      {label && <small>{label}</small>}
      <Attachments content={content} alt="An attached image" />
      <LongText text={textOf(content)} />
    </div>
  );
}

function CallRow({ store, call, result }: { store: SessionStore; call: ToolCall; result: Content | undefined }): VNode {
  const [isOpen, setOpen] = useState(false);
  const { name, arguments: written } = call.function;
  const input = JSON.parse(written);
  const gist = Object.values(input)
    .filter((value) => typeof value !== "object")
    .join(", ");
  const hasFailed = result !== undefined && textOf(result).startsWith("Error: ");
  const mark = hasFailed ? <CircleAlert class="bad" aria-label="Failed" /> : <Check class="good" aria-label="Done" />;
  return (
    <>
      <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <Wrench />
          <code>{name}</code>
          <span>{(result === undefined && store.progress.value[call.id]) || preview(gist, 120)}</span>
          {result === undefined ? <LoaderCircle class="spin" aria-label="Not finished" /> : mark}
          <ChevronRight class="chevron" />
        </summary>
        {isOpen && <Value label="Input" value={input} />}
        {isOpen && result !== undefined && <Value label="Result" value={textOf(result)} />}
      </details>
      <Attachments content={result ?? null} alt={`An image from ${name}`} />
    </>
  );
}

function Entry({
  store,
  entry,
  after,
}: {
  store: SessionStore;
  entry: HistoryEntry;
  after: HistoryEntry[];
}): VNode | null {
  const { message, source } = entry;
  if (message.role === "tool") return null;
  if (message.role === "system") return <Sent content={message.content} label="System" />;
  if (message.role === "user")
    return <Sent content={message.content} label={source === "everloop" ? "From Everloop" : undefined} />;
  const resultOf = ({ id }: ToolCall): Content | undefined =>
    after.find(({ message }) => message.role === "tool" && message.tool_call_id === id)?.message.content ?? undefined;
  return (
    <>
      {message.content && <Markdown text={message.content} />}
      {callsOf(message).map((call) => (
        <CallRow key={call.id} store={store} call={call} result={resultOf(call)} />
      ))}
    </>
  );
}

/** The only part of the page that a token redraws. */
function Streaming({
  store,
  turnId,
  entries,
}: {
  store: SessionStore;
  turnId: string;
  entries: HistoryEntry[];
}): VNode {
  const drafts = store.drafts.value.filter((draft) => draft.turnId === turnId);
  const { status, turn } = store.info.value ?? {};
  const current = drafts.find(({ step }) => step >= (turn?.step ?? 0));
  const thinking = !current?.text && current?.reasoning;
  return (
    <>
      {thinking && <p class="reasoning">{thinking.slice(-400)}</p>}
      {drafts.map(
        (draft) => draft.text && !isStored(draft, entries) && <Markdown key={draft.step} text={draft.text} />,
      )}
      {turn?.retry && !current && (
        <p class="note warn">
          {turn.retry.error.message} Trying {turn.retry.model} again at {formatTime(turn.retry.retryAt)}.
        </p>
      )}
      {status === "running" && (
        <p class="working" role="status" aria-label="Working">
          <i />
          <i />
          <i />
        </p>
      )}
    </>
  );
}

/** A class, to skip the hundreds of finished turns when one changes. */
export class TurnBlock extends Component<Props> {
  override shouldComponentUpdate({ turn, entries }: Props): boolean {
    const old = this.props.entries;
    return turn !== this.props.turn || entries.length !== old.length || entries.some((entry, at) => entry !== old[at]);
  }

  override render(): VNode {
    const { store, turn, entries, actions } = this.props;
    const isWaiting = entries.length === 0 && !turn?.finishedAt;
    return (
      <article class={`turn ${isWaiting ? "pending" : ""}`}>
        {entries.length === 0 && turn?.message && <Sent content={turn.message} label={turn.dueAt && "Reminder"} />}
        {entries.map((entry, at) => (
          <Entry key={entry.position} store={store} entry={entry} after={entries.slice(at + 1)} />
        ))}
        {turn?.status === "running" && <Streaming store={store} turnId={turn.id} entries={entries} />}
        {turn && <TurnFooter base={store.base} turn={turn} canFork={entries.length > 0} actions={actions} />}
      </article>
    );
  }
}
