import type { VNode } from "preact";
import type { SessionInfo } from "../../server/api-types.js";
import { randomHex } from "../format.js";
import { Dialog } from "../parts/dialog.js";
import { send } from "../state/api.js";
import { goTo } from "../state/location.js";
import { status, updateListed } from "../state/overview.js";

const USER_KEY = "everloop.user";

async function start({ assistant, id, userId }: Record<string, string>): Promise<void> {
  const body = { assistant, id: id || `${assistant}-${randomHex(3)}`, userId: userId || undefined };
  const session = await send<SessionInfo>("POST", "/sessions", body);
  localStorage.setItem(USER_KEY, userId ?? "");
  updateListed(session.id, session);
  goTo(session.id);
}

export function NewSession({ onClose }: { onClose: () => void }): VNode {
  const { assistants = [], userId } = status.value ?? {};
  return (
    <Dialog title="New session" action="Start" onSubmit={start} onClose={onClose}>
      {assistants.length > 0 ? (
        <label>
          Assistant
          <select name="assistant">
            {assistants.map(({ name }) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </label>
      ) : (
        <label>
          Assistant <input name="assistant" required />
        </label>
      )}
      <label>
        Session id <input name="id" placeholder="Optional" autocomplete="off" />
      </label>
      {userId === undefined && (
        <label>
          User
          <input name="userId" placeholder="Optional" defaultValue={localStorage.getItem(USER_KEY) ?? ""} />
          <small>Sessions of one user share a memory.</small>
        </label>
      )}
    </Dialog>
  );
}
