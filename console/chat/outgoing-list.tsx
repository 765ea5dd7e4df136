import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { SessionInfo } from "../../server/api-types.js";
import { ActButton } from "../parts/act-button.js";
import { AttachedList } from "../parts/attached-list.js";
import { LongText } from "../parts/content.js";
import { deliver, dropOutgoing, type Outgoing, outgoingOf, sendFailures, sending } from "../state/outgoing.js";
import type { SessionStore } from "../state/session-store.js";
import { addToDraft } from "./composer.js";

/** Messages that are on their way, or did not get through. */
export function OutgoingList({ store, info }: { store: SessionStore; info: SessionInfo }): VNode {
  const all = outgoingOf(info);
  // Its request may have failed after the server had taken it. A reply shows only once its turn has ended.
  const arrived = all.filter(({ id }) => {
    const turn = store.turns.value.get(id);
    return turn?.kind === "message" || turn?.finishedAt;
  });
  useEffect(() => {
    for (const { id } of arrived) dropOutgoing(info, id);
  });

  function sendAgain(message: Outgoing): void {
    // The turn that it was to steer or interrupt may have ended since.
    deliver(info, { ...message, mode: message.mode === "reply" ? "reply" : "queue" }, (id) => store.update(id));
  }
  function takeBack(message: Outgoing): void {
    addToDraft(info, message);
    dropOutgoing(info, message.id);
  }

  return (
    <>
      {all
        .filter((message) => !arrived.includes(message))
        .map((message) => (
          <article key={message.id} class="turn pending outgoing">
            <div class="sent" dir="auto">
              <AttachedList files={message.files} />
              <LongText text={message.text} />
            </div>
            {sending.value.includes(message.id) ? (
              <footer>
                <span role="status">Sending…</span>
              </footer>
            ) : (
              <footer>
                <span class="bad" role="alert">
                  Not sent. {sendFailures.value[message.id]}
                </span>
                <ActButton act={`resend ${message.id}`} class="quiet" run={async () => sendAgain(message)}>
                  Send again
                </ActButton>
                <button type="button" class="quiet" onClick={() => takeBack(message)}>
                  Edit
                </button>
              </footer>
            )}
          </article>
        ))}
    </>
  );
}
