import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { textOf } from "../../conversation/message.js";
import type { RewindPreview, RewindResult, TurnInfo } from "../../server/api-types.js";
import { counted, gistOf, randomHex } from "../format.js";
import { AttachedList } from "../parts/attached-list.js";
import { Dialog } from "../parts/dialog.js";
import { Problem } from "../parts/problem.js";
import { get, path, send } from "../state/api.js";
import { attachedIn } from "../state/attach.js";
import type { SessionStore } from "../state/session-store.js";
import { useLoaded } from "../state/use-loaded.js";

const WORDS = {
  edit: { title: "Edit the message", action: "Send" },
  regenerate: { title: "Answer this message again?", action: "Regenerate" },
  rewind: { title: "Take the conversation back to before this turn?", action: "Take back" },
};

export type RewindKind = keyof typeof WORDS;

function Effects({ turnIds, acted }: RewindPreview): VNode {
  return (
    <section class="effects" aria-label="What this takes back">
      <p>
        This takes back {turnIds.length > 1 ? `this turn and ${counted(turnIds.length - 1, "later one")}` : "this turn"}
        .{acted.length === 0 && " No tool has acted in that time."}
      </p>
      <ul>
        {acted.map(({ tool, input, undoable }, index) => (
          <li key={index}>
            <code>{tool}</code> <small>{gistOf(input)}</small>
            <span class={`badge ${undoable ? "running" : "waiting"}`}>
              {undoable ? "will be undone" : "cannot be undone"}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}

interface Props {
  store: SessionStore;
  turn: TurnInfo;
  kind: RewindKind;
  onClose: () => void;
}

export function RewindDialog({ store, turn, kind, onClose }: Props): VNode {
  const target = store.base + path`/turns/${turn.id}`;
  const [id] = useState(() => randomHex(10));
  const [files, setFiles] = useState(() => attachedIn(turn.message));
  const [tries, setTries] = useState(0);
  const { value: effects, failure } = useLoaded<RewindPreview>(`${target}/rewind`, tries);

  async function submit({ text }: Record<string, string>): Promise<void> {
    const now = await get<RewindPreview>(`${target}/rewind`);
    if (JSON.stringify(now) !== JSON.stringify(effects)) {
      setTries(tries + 1);
      throw new Error("The conversation has gone on meanwhile. Check again what this takes back.");
    }
    const body = { edit: { id, text, files }, regenerate: { id }, rewind: undefined }[kind];
    await send<RewindResult>("POST", `${target}/${kind}`, body);
  }

  return (
    <Dialog {...WORDS[kind]} isDangerous={kind === "rewind"} isUnready={!effects} onSubmit={submit} onClose={onClose}>
      {kind === "edit" && (
        <>
          <label>
            Message
            <textarea
              name="text"
              dir="auto"
              rows={4}
              defaultValue={textOf(turn.message)}
              required={files.length === 0}
            />
          </label>
          <AttachedList files={files} onRemove={(file) => setFiles(files.filter((other) => other !== file))} />
        </>
      )}
      {effects ? <Effects {...effects} /> : <Problem text={failure} />}
    </Dialog>
  );
}
