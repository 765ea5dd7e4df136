import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { LIMITS } from "../../protocol/limits.js";
import type { SessionInfo } from "../../server/api-types.js";
import { randomHex } from "../format.js";
import { AssistantField } from "../parts/assistant-field.js";
import { Dialog } from "../parts/dialog.js";
import { send } from "../state/api.js";
import { forgetSession } from "../state/kept.js";
import { goTo } from "../state/location.js";
import { confirm } from "../state/notices.js";
import type { SessionStore } from "../state/session-store.js";

export interface SessionDialogProps {
  store: SessionStore;
  onClose: () => void;
}

export function EraseDialog({ store, onClose }: SessionDialogProps): VNode {
  async function erase(): Promise<void> {
    await send("DELETE", store.base);
    forgetSession(store.id);
    goTo(undefined);
  }
  return (
    <Dialog title={`Erase ${store.id}?`} action="Erase" isDangerous onSubmit={erase} onClose={onClose}>
      <p>This removes its messages, its files, its delegates and the memories that came from it, for good.</p>
    </Dialog>
  );
}

export function ForkDialog({ store, afterTurn, onClose }: SessionDialogProps & { afterTurn?: string }): VNode {
  const [suggested] = useState(() => `${store.id.slice(0, 40)}-${randomHex(2)}`);
  async function fork({ id }: Record<string, string>): Promise<void> {
    goTo((await send<SessionInfo>("POST", `${store.base}/fork`, { id, afterTurn })).id);
  }
  return (
    <Dialog title="Fork the session" action="Fork" onSubmit={fork} onClose={onClose}>
      <p>The copy holds the conversation up to {afterTurn ? "this turn" : "its last finished turn"}.</p>
      <label>
        New session id <input name="id" defaultValue={suggested} required />
      </label>
    </Dialog>
  );
}

export function RenameDialog({ store, onClose }: SessionDialogProps): VNode {
  const [before] = useState(store.info.peek()?.title);
  return (
    <Dialog
      title="Rename the session"
      action="Save"
      onSubmit={({ title }) => send("PATCH", store.base, { title: title || null })}
      onClose={onClose}
    >
      <label>
        Title <input name="title" defaultValue={before} maxLength={LIMITS.titleLength} autocomplete="off" />
      </label>
    </Dialog>
  );
}

export function HandOffDialog({ store, onClose }: SessionDialogProps): VNode {
  async function handOff({ assistant }: Record<string, string>): Promise<void> {
    await send("POST", `${store.base}/handoff`, { assistant });
    confirm(`${assistant} answers from the next step on.`);
  }
  return (
    <Dialog title="Hand to another assistant" action="Hand over" onSubmit={handOff} onClose={onClose}>
      <p>It goes on with the same conversation, and with its own prompt and tools.</p>
      <AssistantField />
    </Dialog>
  );
}
