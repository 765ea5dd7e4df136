import { ArrowUp, ImagePlus, Square, X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Mode, SessionInfo } from "../../server/api-types.js";
import { randomHex } from "../format.js";
import { IconButton } from "../parts/icon-button.js";
import { attempt, send } from "../state/api.js";
import type { SessionStore } from "../state/session-store.js";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MODES: Record<Mode, string> = { queue: "Queue for after", steer: "Steer this turn", interrupt: "Interrupt it" };

interface Written {
  text: string;
  imageUrl?: string;
}

function hasKeyboard(): boolean {
  return !matchMedia("(pointer: coarse)").matches;
}

/** Not on a phone, where it would put a keyboard over the conversation. */
export function focusComposer(): void {
  if (hasKeyboard()) document.querySelector<HTMLElement>(".composer textarea")?.focus();
}

function readImage(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    if (!IMAGE_TYPES.includes(file.type)) throw new Error(`${file.name} is not a PNG, JPEG, GIF or WebP image.`);
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export function Composer({ store, info }: { store: SessionStore; info: SessionInfo }): VNode {
  const draftKey = `everloop.draft.${store.id}`;
  const [written, setWritten] = useState<Written>({ text: sessionStorage.getItem(draftKey) ?? "" });
  const [chosenMode, setMode] = useState<Mode>("queue");
  const picker = useRef<HTMLInputElement>(null);
  const sending = useRef<{ last: Promise<void>; unsure?: Written & { id: string } }>({
    last: Promise.resolve(),
  }).current;
  const isBusy = info.turn !== null;
  const isEmpty = !written.text.trim() && !written.imageUrl;

  useEffect(focusComposer, []);
  useEffect(() => sessionStorage.setItem(draftKey, written.text.slice(0, 100_000)), [written.text]);

  function attach(file: File | undefined): void {
    if (!file) return;
    void attempt(async () => {
      const imageUrl = await readImage(file);
      setWritten((now) => ({ ...now, imageUrl }));
    });
  }

  function submit(event: Event): void {
    event.preventDefault();
    if (isEmpty) return;
    // A message whose request failed may have arrived. Under the same id, sending it again cannot double it.
    const isRepeat = sending.unsure?.text === written.text && sending.unsure.imageUrl === written.imageUrl;
    const message = { ...written, id: (isRepeat && sending.unsure?.id) || randomHex(10) };
    sending.unsure = undefined;
    setWritten({ text: "" });
    async function deliver(): Promise<void> {
      try {
        await send("POST", `${store.base}/messages`, { ...message, mode: isBusy ? chosenMode : "queue" });
      } catch (error) {
        sending.unsure = message;
        setWritten((now) => ({ ...written, ...now, text: [written.text, now.text].filter(Boolean).join("\n") }));
        throw error;
      }
    }
    sending.last = sending.last.then(() => attempt(deliver));
    document.querySelector<HTMLElement>(".to-end")?.click();
  }

  const stop = (): Promise<void> => attempt(() => send("POST", `${store.base}/cancel`, { turnId: info.turn?.id }));

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard()) submit(event);
    if (event.key === "Escape" && isBusy) void stop();
  }

  return (
    <form class="composer" onSubmit={submit}>
      {written.imageUrl && (
        <div class="attachment">
          <img src={written.imageUrl} alt="To be sent" />
          <IconButton icon={X} label="Remove the image" onClick={() => setWritten({ text: written.text })} />
        </div>
      )}
      <textarea
        aria-label="Message"
        placeholder={`Message ${info.assistant}`}
        dir="auto"
        rows={1}
        value={written.text}
        onInput={(event) => setWritten({ ...written, text: event.currentTarget.value })}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) => clipboardData?.getData("text") || attach(clipboardData?.files[0])}
      />
      <div class="tools">
        <input
          ref={picker}
          type="file"
          accept={IMAGE_TYPES.join()}
          hidden
          onChange={({ currentTarget }) => {
            attach(currentTarget.files?.[0]);
            currentTarget.value = "";
          }}
        />
        <IconButton icon={ImagePlus} label="Attach an image" onClick={() => picker.current?.click()} />
        {isBusy && (
          <select
            aria-label="While a turn runs"
            value={chosenMode}
            onChange={(event) => setMode(event.currentTarget.value as Mode)}
          >
            {Object.entries(MODES).map(([mode, label]) => (
              <option key={mode} value={mode}>
                {label}
              </option>
            ))}
          </select>
        )}
        <span />
        {isBusy && (
          <button type="button" onClick={stop}>
            <Square /> Stop
          </button>
        )}
        <button type="submit" class="primary icon" aria-label="Send" disabled={isEmpty}>
          <ArrowUp />
        </button>
      </div>
    </form>
  );
}
