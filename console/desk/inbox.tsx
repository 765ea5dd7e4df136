// All that waits for a person: calls to decide, and conversations that a person has taken over.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { textOf } from "../../conversation/message.js";
import { preview } from "../../conversation/text.js";
import type { ApprovalInfo, HistoryEntry, SessionSummary } from "../../server/api-types.js";
import { ApprovalCard, useShownApprovals } from "../chat/approval-card.js";
import { formatAge } from "../format.js";
import { usePages } from "../parts/pages.js";
import { Problem } from "../parts/problem.js";
import { Tabs } from "../parts/tabs.js";
import { type Page, path } from "../state/api.js";
import { linkTo } from "../state/location.js";
import { beat, useLoaded, usePolled } from "../state/use-loaded.js";
import { Screen, type ScreenProps } from "./screen.js";

const PAGE_SIZE = 30;
const MOST_SHOWN = 500;
const TAKEN_OVER = `/sessions?paused=true&limit=${PAGE_SIZE}`;

/** Conversations are counted up to a page, and a plus says that there are more. */
function useCounts(): { approvals: number; conversations: number; plus: string } {
  const approvals = usePolled<{ pending: number }>("/approvals/count").value?.pending ?? 0;
  const paused = usePolled<Page<SessionSummary, string>>(TAKEN_OVER).value;
  return { approvals, conversations: paused?.items.length ?? 0, plus: paused?.next ? "+" : "" };
}

export function InboxCount(): VNode | null {
  const { approvals, conversations, plus } = useCounts();
  return approvals + conversations > 0 ? (
    <span class="badge waiting">{`${approvals + conversations}${plus}`}</span>
  ) : null;
}

/** The oldest that wait. Later ones join below as these are decided, so there are no pages to walk. */
function Pending({ count }: { count: number }): VNode {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const { value, failure } = usePolled<Page<ApprovalInfo, string>>(path`/approvals?status=pending&limit=${limit}`);
  const [pending, setPending] = useState<ApprovalInfo[]>([]);
  if (value && value.items !== pending) setPending(value.items);
  const { shown, isPending, clear } = useShownApprovals(pending);
  return (
    <>
      <Problem text={failure} />
      {value && shown.length === 0 && <p class="hint">No call waits for a decision.</p>}
      {shown.map((approval) => (
        <ApprovalCard
          key={approval.id}
          sessionId={approval.sessionId}
          approval={approval}
          isPending={isPending(approval)}
        />
      ))}
      <div class="pager">
        {!shown.every(isPending) && (
          <button type="button" class="quiet" onClick={clear}>
            Clear the decided ones
          </button>
        )}
        {value?.next && <small>{`The oldest ${pending.length} of ${count}`}</small>}
        {value?.next && limit < MOST_SHOWN && (
          <button type="button" class="quiet" onClick={() => setLimit(Math.min(MOST_SHOWN, limit * 2))}>
            Show more
          </button>
        )}
      </div>
    </>
  );
}

function Conversation({ session }: { session: SessionSummary }): VNode {
  const { id, title, userId, updatedAt } = session;
  const last = useLoaded<Page<HistoryEntry, number>>(path`/sessions/${id}/history?limit=1`, updatedAt).value?.items[0];
  const isAnswered = last?.source === "person";
  return (
    <a class="card listed" href={linkTo(id)}>
      <strong>
        {title ?? id} <small>{userId}</small>
      </strong>
      <time dateTime={updatedAt}>{formatAge(updatedAt)}</time>
      <span>{preview(textOf(last?.message.content ?? null), 200)}</span>
      {last && <span class={`badge ${isAnswered ? "" : "waiting"}`}>{isAnswered ? "answered" : "needs a reply"}</span>}
    </a>
  );
}

function TakenOver(): VNode {
  const { items, footer } = usePages<SessionSummary>(TAKEN_OVER, beat.value);
  return (
    <>
      {items?.length === 0 && <p class="hint">No conversation is with a person.</p>}
      {items?.map((session) => (
        <Conversation key={session.id} session={session} />
      ))}
      {footer}
    </>
  );
}

function Decided(): VNode {
  const { items, footer } = usePages<ApprovalInfo>(`/approvals?order=newest&limit=${PAGE_SIZE}`, beat.value);
  const decided = items?.filter(({ status }) => status !== "pending");
  return (
    <>
      {decided?.length === 0 && <p class="hint">Nothing here has been decided.</p>}
      {decided?.map((approval) => (
        <ApprovalCard key={approval.id} sessionId={approval.sessionId} approval={approval} isPending={false} />
      ))}
      {footer}
    </>
  );
}

export function Inbox({ menu }: ScreenProps): VNode {
  const [tab, setTab] = useState<"pending" | "paused" | "decided">("pending");
  const { approvals, conversations, plus } = useCounts();
  const options = {
    pending: `Approvals ${approvals}`,
    paused: `Taken over ${conversations}${plus}`,
    decided: "Decided",
  };
  return (
    <Screen menu={menu} title="Inbox">
      <Tabs label="List" options={options} chosen={tab} onChoose={setTab} />
      {tab === "pending" && <Pending count={approvals} />}
      {tab === "paused" && <TakenOver />}
      {tab === "decided" && <Decided />}
    </Screen>
  );
}
