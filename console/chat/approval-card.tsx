import { Pencil, ShieldQuestionMark } from "lucide-preact";
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { LIMITS } from "../../protocol/limits.js";
import type { ApprovalInfo, ApprovalReceipt, PendingApproval, SessionInfo } from "../../server/api-types.js";
import { formatTime } from "../format.js";
import { DECISIONS } from "../inspector/notes.js";
import { ActButton } from "../parts/act-button.js";
import { toJson, Value } from "../parts/content.js";
import { Dialog, useDialog } from "../parts/dialog.js";
import { isStaff, ownName } from "../state/account.js";
import { type Page, path, send } from "../state/api.js";
import { linkTo } from "../state/location.js";
import { attempt } from "../state/notices.js";
import { useLoaded } from "../state/use-loaded.js";
import { readJsonField } from "./json-field.js";

interface Props {
  sessionId: string;
  approval: PendingApproval | ApprovalInfo;
  /** False once the server no longer lists it as waiting. */
  isPending: boolean;
}

function Delegate({ id }: { id: string }): VNode {
  const { value } = useLoaded<SessionInfo>(path`/sessions/${id}`);
  return <a href={linkTo(id)}>{value?.assistant ?? "a delegate"}</a>;
}

function Origin({ approval }: Pick<Props, "approval">): VNode {
  const { delegate, background, expiresAt } = approval;
  return (
    <small>
      {"sessionId" in approval && (
        <>
          <a href={linkTo(approval.sessionId)}>{approval.sessionId}</a> · {approval.userId}
          {approval.tenantId && ` of ${approval.tenantId}`} · {formatTime(approval.createdAt)}.{" "}
        </>
      )}
      {delegate && (
        <>
          Asked by <Delegate id={delegate} />
          {background && ", in the background"}.{" "}
        </>
      )}
      {expiresAt && `Expires ${formatTime(expiresAt)}.`}
    </small>
  );
}

function Decision({ approval: { status, by, reason, editedInput, decidedAt } }: { approval: ApprovalInfo }): VNode {
  const details = [
    by && `by ${by}`,
    editedInput !== undefined && "with another input",
    decidedAt && formatTime(decidedAt),
    reason,
  ];
  return (
    <>
      <span class={`badge ${status}`}>{DECISIONS[status]}</span>
      <span>{details.filter(Boolean).join(" · ")}</span>
    </>
  );
}

/** Once it is decided it keeps its size, so that its neighbours stay where they are. */
export function ApprovalCard({ sessionId, approval, isPending }: Props): VNode {
  const { id, tool, input, approver } = approval;
  const card = useRef<HTMLElement>(null);
  const [reason, setReason] = useState("");
  const [isAnswered, setAnswered] = useState(false);
  const [dialog, ask] = useDialog();
  const given = "status" in approval && approval.status !== "pending" ? approval : undefined;
  const isOpen = isPending && !isAnswered;
  const loaded = useLoaded<Page<ApprovalInfo, string>>(isOpen || given ? undefined : path`/approvals?id=${id}`).value;
  const decided = given ?? loaded?.items[0];
  const mayDecide = isStaff.value || approver !== "operator";

  async function decide(approved: boolean, edited?: unknown): Promise<void> {
    const body = { approved, reason: reason.trim() || undefined, input: edited, by: ownName.value };
    const stands = await send<ApprovalReceipt>("POST", path`/sessions/${sessionId}/approvals/${id}`, body);
    // Its buttons are about to go. In the message box, an Escape would stop the turn.
    if (card.current?.contains(document.activeElement)) card.current.focus({ preventScroll: true });
    setAnswered(true);
    if (stands.status)
      throw new Error(
        stands.status === "expired"
          ? "It is too late: this request has expired."
          : "It is too late: the turn has ended.",
      );
    if (stands.approved !== approved) throw new Error(`This call was already ${approved ? "denied" : "approved"}.`);
  }

  function edit(): void {
    ask((onClose) => (
      <Dialog
        title={`Run ${tool} with another input`}
        action="Approve with this input"
        onSubmit={({ json = "" }) => decide(true, readJsonField(json))}
        onClose={onClose}
      >
        <label>
          Input <textarea name="json" class="json" rows={8} spellcheck={false} defaultValue={toJson(input)} required />
          <small>The assistant is told that you changed it.</small>
        </label>
      </Dialog>
    ));
  }

  return (
    <section ref={card} class={`approval ${isOpen ? "" : "settled"}`} aria-label={`Approval for ${tool}`} tabIndex={-1}>
      <header>
        <ShieldQuestionMark />
        <h2>
          Allow <code>{tool}</code>?
        </h2>
        {isOpen && isStaff.value && (
          <button type="button" class="quiet" onClick={edit}>
            <Pencil /> Edit input
          </button>
        )}
      </header>
      <Origin approval={approval} />
      <Value label="Input" value={input} />
      {given?.editedInput !== undefined && <Value label="Approved in its place" value={given.editedInput} />}
      {isOpen && mayDecide ? (
        <div class="actions">
          <input
            aria-label="Reason for denying"
            placeholder="Reason, if you deny"
            maxLength={LIMITS.reasonLength}
            value={reason}
            onInput={(event) => setReason(event.currentTarget.value)}
            onKeyDown={({ key, isComposing }) =>
              key === "Enter" && !isComposing && reason.trim() && attempt(() => decide(false))
            }
          />
          <ActButton act={`deny ${id}`} run={() => decide(false)}>
            Deny
          </ActButton>
          <ActButton act={`approve ${id}`} class="primary" run={() => decide(true)}>
            Approve
          </ActButton>
        </div>
      ) : (
        <p class="decision" role="status">
          {isOpen ? (
            "A member of staff will decide this."
          ) : decided ? (
            <Decision approval={decided} />
          ) : (
            "This no longer waits."
          )}
        </p>
      )}
      {dialog}
    </section>
  );
}

/** All that this list has shown, in their places. `clear` drops those that no longer wait. */
export function useShownApprovals<Approval extends PendingApproval>(
  pending: Approval[],
): { shown: Approval[]; isPending: (approval: Approval) => boolean; clear: () => void } {
  const [shown, setShown] = useState(new Map<string, Approval>());
  for (const approval of pending) shown.set(approval.id, approval);
  return {
    shown: [...shown.values()],
    isPending: ({ id }) => pending.some((approval) => approval.id === id),
    clear: () => setShown(new Map()),
  };
}
