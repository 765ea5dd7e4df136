import { Headset } from "lucide-preact";
import { Component, type RefObject, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { callsOf, textOf } from "../../conversation/message.js";
import type { Content, HistoryEntry, Source, ToolCall, TurnInfo } from "../../server/api-types.js";
import { counted, formatTime } from "../format.js";
import type { TurnTimeline } from "../inspector/call-facts.js";
import { Attachments, LongText } from "../parts/content.js";
import { Markdown } from "../parts/markdown.js";
import { path } from "../state/api.js";
import { explainTurnFailure } from "../state/notices.js";
import type { SessionStore } from "../state/session-store.js";
import { isStored } from "../state/streamed.js";
import { useLoaded } from "../state/use-loaded.js";
import { CallRow } from "./call-row.js";
import { type FooterProps, TurnFooter } from "./turn-footer.js";

const OPEN_SOURCES = 5;

interface Props extends Omit<FooterProps, "turn" | "hasBegun"> {
  turn: TurnInfo | undefined;
  entries: HistoryEntry[];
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

interface EntryProps {
  store: SessionStore;
  entry: HistoryEntry;
  after: HistoryEntry[];
  timeline: TurnTimeline | undefined;
}

function Entry({ store, entry, after, timeline }: EntryProps): VNode | null {
  const { message, source } = entry;
  if (message.role === "tool") return null;
  if (message.role === "system") return <Sent content={message.content} label="System" />;
  if (message.role === "user")
    return <Sent content={message.content} label={source === "everloop" ? "From Everloop" : undefined} />;
  const resultOf = ({ id }: ToolCall): Content | undefined =>
    after.find(({ message }) => message.role === "tool" && message.tool_call_id === id)?.message.content ?? undefined;
  return (
    <>
      {source === "person" && (
        <small class="author">
          <Headset /> From a person
        </small>
      )}
      {message.content && <Markdown text={message.content} />}
      {callsOf(message).map((call) => (
        <CallRow key={call.id} store={store} call={call} result={resultOf(call)} timeline={timeline} />
      ))}
    </>
  );
}

function Sources({ sources }: { sources: Source[] }): VNode {
  // An import can bring any address.
  const links = sources.filter(({ url }) => /^https?:\/\//i.test(url) && URL.canParse(url));
  return (
    <details class="sources" open={links.length <= OPEN_SOURCES}>
      <summary>{counted(links.length, "source")}</summary>
      <ol>
        {links.map(({ url, title }) => (
          <li key={url}>
            <a href={url} title={url} target="_blank" rel="noreferrer">
              <bdi>{title || url}</bdi> <small>{new URL(url).host}</small>
            </a>
          </li>
        ))}
      </ol>
    </details>
  );
}

/** The only part of the page that a token redraws. */
function Streaming({ store, turnId, entries }: Pick<Props, "store" | "entries"> & { turnId: string }): VNode {
  const calls = store.streamed.value.filter((streamed) => streamed.turnId === turnId);
  const { status, turn } = store.info.value ?? {};
  const current = calls.find(({ step }) => step >= (turn?.step ?? 0));
  const thinking = !current?.text && current?.reasoning;
  return (
    <>
      {thinking && <p class="reasoning">{thinking.slice(-400)}</p>}
      {calls.map((call) => call.text && !isStored(call, entries) && <Markdown key={call.step} text={call.text} />)}
      {turn?.retry && !current && (
        <p class="note warn">
          {explainTurnFailure(turn.retry.error)} Trying {turn.retry.model} again at {formatTime(turn.retry.retryAt)}.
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

/** Whether an element has been on the screen since `isWanted` began. */
function useSeen(element: RefObject<HTMLElement | null>, isWanted: boolean): boolean {
  const [isSeen, setSeen] = useState(false);
  useEffect(() => {
    if (!isWanted || isSeen || !element.current) return;
    const observer = new IntersectionObserver((changes) => setSeen(changes.some((one) => one.isIntersecting)));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [isWanted, isSeen]);
  return isSeen;
}

function Turn({ turn, entries, ...shared }: Props): VNode {
  const { store } = shared;
  const article = useRef<HTMLElement>(null);
  // The transcript has what the model wrote. What ran, and why a call did not, is in the timeline.
  const isSeen = useSeen(
    article,
    entries.some(({ message }) => callsOf(message).length > 0),
  );
  const timeline = useLoaded<TurnTimeline>(
    turn && isSeen ? store.base + path`/turns/${turn.id}/timeline` : undefined,
    turn,
  ).value;
  const hasBegun = entries.length > 0;
  return (
    <article ref={article} class={`turn ${hasBegun || turn?.error ? "" : "pending"}`}>
      {!hasBegun && turn?.message && <Sent content={turn.message} label={turn.dueAt && "Reminder"} />}
      {entries.map((entry, at) => (
        <Entry key={entry.position} store={store} entry={entry} after={entries.slice(at + 1)} timeline={timeline} />
      ))}
      {turn?.status === "running" && <Streaming store={store} turnId={turn.id} entries={entries} />}
      {turn?.sources && <Sources sources={turn.sources} />}
      {turn && <TurnFooter {...shared} turn={turn} hasBegun={hasBegun} />}
    </article>
  );
}

/** A class, to skip the hundreds of finished turns when one changes. */
export class TurnBlock extends Component<Props> {
  override shouldComponentUpdate({ turn, entries, isLast, mayRewind }: Props): boolean {
    const old = this.props;
    if (turn !== old.turn || isLast !== old.isLast || mayRewind !== old.mayRewind) return true;
    return entries.length !== old.entries.length || entries.some((entry, at) => entry !== old.entries[at]);
  }

  override render(): VNode {
    return <Turn {...this.props} />;
  }
}
