// What a session waits for: decisions, results from outside, and calls in the background.
import { Hourglass, LoaderCircle } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { BackgroundCall, CompletionReceipt, PendingCall, SessionInfo } from "../../server/api-types.js";
import { gistOf } from "../format.js";
import { ActButton } from "../parts/act-button.js";
import { Value } from "../parts/content.js";
import { type Ask, Dialog } from "../parts/dialog.js";
import { isStaff, ownName } from "../state/account.js";
import { path, send } from "../state/api.js";
import { linkTo } from "../state/location.js";
import type { SessionStore } from "../state/session-store.js";
import { useLoaded } from "../state/use-loaded.js";
import { ApprovalCard, useShownApprovals } from "./approval-card.js";
import { readJsonField } from "./json-field.js";

const LINGER_MS = 2000;

function Completion({ call, onClose }: { call: PendingCall; onClose: () => void }): VNode {
  async function complete({ kind, text = "" }: Record<string, string>): Promise<void> {
    const answer = kind === "error" ? { error: text } : { result: kind === "json" ? readJsonField(text) : text };
    const { accepted } = await send<CompletionReceipt>("POST", path`/calls/${call.id}`, {
      ...answer,
      by: ownName.value,
    });
    if (!accepted) throw new Error("This call no longer waits, so your answer was not used.");
  }
  return (
    <Dialog title={`Answer ${call.tool}`} action="Answer" onSubmit={complete} onClose={onClose}>
      <Value label="Input" value={call.input} />
      <label>
        Answer with
        <select name="kind">
          <option value="json">A result in JSON</option>
          <option value="text">A result in text</option>
          <option value="error">An error</option>
        </select>
      </label>
      <label>
        Content <textarea name="text" class="json" rows={4} required />
      </label>
    </Dialog>
  );
}

export function Waits({ store, info, ask }: { store: SessionStore; info: SessionInfo; ask: Ask }): VNode {
  const { shown, isPending, clear } = useShownApprovals(info.pendingApprovals);
  const isDone = shown.length > 0 && info.pendingApprovals.length === 0;
  const background = useLoaded<{ items: BackgroundCall[] }>(
    `${store.base}/background-calls`,
    store.revisionOf("background"),
  );
  useEffect(() => {
    const timer = isDone ? setTimeout(clear, LINGER_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isDone]);
  return (
    <div aria-live="polite">
      {background.value?.items.map(({ id, tool, sessionId }) => (
        <p key={id} class="wait">
          <LoaderCircle class="spin" />
          <span>
            <a href={linkTo(sessionId)}>{tool}</a> runs in the background
          </span>
          <ActButton
            act={`cancel ${id}`}
            class="quiet"
            title={`Cancel ${tool}`}
            run={() => send("POST", path`/sessions/${sessionId}/cancel`, {})}
          >
            Cancel
          </ActButton>
        </p>
      ))}
      {info.pendingCalls.map((call) => (
        <p key={call.id} class="wait">
          <Hourglass />
          <span>
            <code>{call.tool}</code> waits for a result <small>{gistOf(call.input)}</small>
          </span>
          {(isStaff.value || call.completer === "user") && (
            <button
              type="button"
              class="quiet"
              onClick={() => ask((onClose) => <Completion call={call} onClose={onClose} />)}
            >
              Answer
            </button>
          )}
        </p>
      ))}
      {shown.map((approval) => (
        <ApprovalCard key={approval.id} sessionId={store.id} approval={approval} isPending={isPending(approval)} />
      ))}
    </div>
  );
}
