import { ShieldQuestionMark } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { PendingApproval } from "../../server/api-types.js";
import { formatTime } from "../format.js";
import { Value } from "../parts/content.js";
import { attempt, path, send } from "../state/api.js";
import { focusComposer } from "./composer.js";

export function ApprovalCard({ base, approval }: { base: string; approval: PendingApproval }): VNode {
  const { id, tool, input, delegate, expiresAt } = approval;
  const [reason, setReason] = useState("");
  function decide(approved: boolean): Promise<void> {
    const body = { approved, reason: reason.trim() || undefined };
    // The card is about to go, and the focus would go with it.
    focusComposer();
    return attempt(async () => {
      const stands = await send<{ approved: boolean }>("POST", base + path`/approvals/${id}`, body);
      if (stands.approved !== approved) throw new Error(`This call was already ${approved ? "denied" : "approved"}.`);
    });
  }
  return (
    <section class="approval" aria-label={`Approval for ${tool}`}>
      <h2>
        <ShieldQuestionMark />{" "}
        <span>
          {delegate ? "A delegate asks to run" : "Allow"} <code>{tool}</code>
          {delegate ? "" : "?"}
        </span>
      </h2>
      <Value label="Input" value={input} />
      {expiresAt && <small>It is denied unless decided by {formatTime(expiresAt)}.</small>}
      <div class="actions">
        <input
          aria-label="Reason for denying"
          placeholder="Reason, if you deny"
          maxLength={2000}
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <button type="button" onClick={() => decide(false)}>
          Deny
        </button>
        <button type="button" class="primary" onClick={() => decide(true)}>
          Approve
        </button>
      </div>
    </section>
  );
}
