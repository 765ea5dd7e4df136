import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { SessionInfo } from "../../server/api-types.js";
import { randomHex } from "../format.js";
import { AssistantField } from "../parts/assistant-field.js";
import { Dialog } from "../parts/dialog.js";
import { isStaff } from "../state/account.js";
import { exists, path, send } from "../state/api.js";
import { goTo } from "../state/location.js";
import { ID_TAKEN } from "../state/notices.js";

let lastUserId: string | undefined;

export function NewSession({ onClose }: { onClose: () => void }): VNode {
  // The same for a second try, so that a lost answer makes no second session.
  const [suffix] = useState(() => randomHex(5));
  async function start({ assistant, id, userId }: Record<string, string>): Promise<void> {
    // The API would load a session that exists, and that is someone's conversation.
    if (id && (await exists(path`/sessions/${id}`))) throw new Error(ID_TAKEN);
    const body = { assistant, id: id || `${assistant}-${suffix}`, userId: userId || undefined };
    goTo((await send<SessionInfo>("POST", "/sessions", body)).id);
    lastUserId = userId;
  }
  return (
    <Dialog title="New session" action="Start" onSubmit={start} onClose={onClose}>
      <AssistantField />
      <label>
        Session id <input name="id" placeholder="Optional" autocomplete="off" />
      </label>
      {isStaff.value && (
        <label>
          User
          <input name="userId" placeholder="Optional" autocomplete="off" defaultValue={lastUserId} />
          <small>Sessions of one user share a memory.</small>
        </label>
      )}
    </Dialog>
  );
}
