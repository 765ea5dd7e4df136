import { ArrowUp, Paperclip, Square } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import type { Mode, SessionInfo } from "../../server/api-types.js";
import { randomHex } from "../format.js";
import { ActButton } from "../parts/act-button.js";
import { AttachedList } from "../parts/attached-list.js";
import { IconButton } from "../parts/icon-button.js";
import { isStaff } from "../state/account.js";
import { AIM_MS } from "../state/aim.js";
import { send } from "../state/api.js";
import { type Attached, readAttached } from "../state/attach.js";
import { keep, keptOf, type SessionKey } from "../state/kept.js";
import { attempt, complain, explain } from "../state/notices.js";
import { deliver } from "../state/outgoing.js";
import type { SessionStore } from "../state/session-store.js";

const MODES: Record<Mode, string> = { queue: "Queue", steer: "Steer", interrupt: "Interrupt" };

interface Draft {
  text: string;
  files: Attached[];
}

function hasKeyboard(): boolean {
  return !matchMedia("(pointer: coarse)").matches;
}

/** Not on a phone, where it would put a keyboard over the conversation. */
export function focusComposer(): void {
  if (hasKeyboard()) document.querySelector<HTMLElement>(".composer textarea")?.focus();
}

function draftOf(session: SessionKey): Draft {
  return { text: keptOf<string>(session, "text")[0] ?? "", files: keptOf<Attached[]>(session, "files")[0] ?? [] };
}

/** The two are kept apart, so that a key press does not store the files again. */
function setDraft(session: SessionKey, { text, files }: Partial<Draft>): void {
  if (text !== undefined) keep(session, "text", text || undefined);
  if (files) keep(session, "files", files.length > 0 ? files : undefined);
}

export function addToDraft(session: SessionKey, added: Draft): void {
  const { text, files } = draftOf(session);
  setDraft(session, { text: [text, added.text].filter(Boolean).join("\n"), files: [...files, ...added.files] });
  focusComposer();
}

async function attachAll(session: SessionKey, given: File[]): Promise<void> {
  const refusals: string[] = [];
  for (const file of given) {
    await readAttached(file, draftOf(session).files).then(
      (attached) => addToDraft(session, { text: "", files: [attached] }),
      (error) => refusals.push(explain(error)),
    );
  }
  if (refusals.length > 0)
    complain(refusals.slice(0, 3).join(" ") + (refusals.length > 3 ? " More were left out." : ""));
}

export function Composer({ store, info }: { store: SessionStore; info: SessionInfo }): VNode {
  const { text, files } = draftOf(info);
  // A choice holds for one message, and only during the turn for which it was made.
  const [choice, setChoice] = useState<{ mode: Mode; turnId: string } | undefined>(undefined);
  const picker = useRef<HTMLInputElement>(null);
  const last = useRef({ attaching: undefined as Promise<void> | undefined, escapedAt: -AIM_MS }).current;
  const turnId = info.turn?.id;
  const mode = choice && choice.turnId === turnId ? choice.mode : "queue";
  const isReply = info.paused && isStaff.value;

  function attach(given: FileList | null | undefined): void {
    const picked = [...(given ?? [])];
    if (picked.length === 0) return;
    const attaching = Promise.resolve(last.attaching).then(async () => {
      await attachAll(info, picked);
      if (last.attaching === attaching) last.attaching = undefined;
    });
    last.attaching = attaching;
  }

  useEffect(() => {
    focusComposer();
    const leaving = new AbortController();
    function onDrag(event: DragEvent): void {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") attach(event.dataTransfer.files);
    }
    for (const type of ["dragover", "drop"] as const) addEventListener(type, onDrag, { signal: leaving.signal });
    return () => leaving.abort();
  }, []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    // A file that is still being read belongs to this message.
    if (last.attaching) await last.attaching;
    const draft = draftOf(info);
    if (!draft.text.trim() && draft.files.length === 0) return;
    if (isReply && draft.files.length > 0) return complain("A reply can have only text. Remove the files first.");
    const message = { ...draft, id: randomHex(10), writtenAt: Date.now() };
    deliver(info, { ...message, mode: isReply ? "reply" : mode }, (id) => store.update(id));
    setDraft(info, { text: "", files: [] });
    setChoice(undefined);
    document.querySelector<HTMLElement>(".to-end")?.click();
  }

  const stop = (): Promise<void> => send("POST", `${store.base}/cancel`, { turnId });

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard()) void submit(event);
    if (event.key !== "Escape") return;
    // A key that is held or hammered means the turn that was running at first.
    if (turnId && !event.repeat && event.timeStamp - last.escapedAt > AIM_MS) void attempt(stop);
    last.escapedAt = event.timeStamp;
  }

  return (
    <form class={`composer ${isReply ? "replying" : ""}`} onSubmit={submit}>
      <AttachedList
        files={files}
        onRemove={(file) => setDraft(info, { files: files.filter((other) => other !== file) })}
      />
      <textarea
        aria-label={isReply ? "Reply" : "Message"}
        placeholder={isReply ? `Reply to ${info.userId}` : `Message ${info.assistant}`}
        dir="auto"
        rows={1}
        value={text}
        onInput={(event) => setDraft(info, { text: event.currentTarget.value })}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) => attach(clipboardData?.files)}
      />
      <div class="tools">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            attach(currentTarget.files);
            currentTarget.value = "";
          }}
        />
        {!isReply && <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />}
        {turnId && (
          <select
            aria-label="While a turn runs"
            title="Queue waits for this turn, Steer joins it, and Interrupt stops it"
            value={mode}
            onChange={(event) => setChoice({ mode: event.currentTarget.value as Mode, turnId })}
          >
            {Object.entries(MODES).map(([mode, label]) => (
              <option key={mode} value={mode}>
                {label}
              </option>
            ))}
          </select>
        )}
        <span />
        {turnId && (
          <ActButton
            act={`stop ${turnId}`}
            title={`Stop the answer to “${preview(textOf(store.turns.value.get(turnId)?.message ?? null), 60)}”`}
            run={stop}
          >
            <Square /> Stop
          </ActButton>
        )}
        <button type="submit" class="primary icon" aria-label="Send" disabled={!text.trim() && files.length === 0}>
          <ArrowUp />
        </button>
      </div>
    </form>
  );
}
