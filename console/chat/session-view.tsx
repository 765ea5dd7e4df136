import { Brain, CornerLeftUp, ExternalLink, GitFork, ListTree, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { SessionInfo } from "../../server/api-types.js";
import { formatTokens, randomHex } from "../format.js";
import { type Inspection, Inspector } from "../inspector/inspector.js";
import { Dialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { StatusBadge } from "../parts/status-badge.js";
import { send } from "../state/api.js";
import { goTo, linkTo } from "../state/location.js";
import { updateListed } from "../state/overview.js";
import { SessionStore } from "../state/session-store.js";
import { useLoaded } from "../state/use-loaded.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import type { TurnActions } from "./turn-footer.js";

/** Narrower than this, the inspector covers the chat, so it starts closed. */
const ROOM_FOR_INSPECTOR = "(min-width: 1180px)";

type Question = { about: "fork"; afterTurn?: string } | { about: "erase" };

function Confirmation({
  store,
  question,
  onClose,
}: {
  store: SessionStore;
  question: Question;
  onClose: () => void;
}): VNode {
  const suggested = useMemo(() => `${store.id.slice(0, 40)}-${randomHex(2)}`, [store]);
  async function erase(): Promise<void> {
    await send("DELETE", store.base);
    updateListed(store.id);
    goTo(undefined);
  }
  if (question.about === "erase") {
    return (
      <Dialog title={`Erase ${store.id}?`} action="Erase" isDangerous onSubmit={erase} onClose={onClose}>
        <p>
          This removes its messages, its delegates, the memories derived from it and its history in Temporal, for good.
        </p>
      </Dialog>
    );
  }
  const { afterTurn } = question;
  async function fork({ id }: Record<string, string>): Promise<void> {
    const copy = await send<SessionInfo>("POST", `${store.base}/fork`, { id, afterTurn });
    updateListed(copy.id, copy);
    goTo(copy.id);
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

export function SessionView({ id, menu }: { id: string; menu: VNode }): VNode {
  const store = useMemo(() => new SessionStore(id), [id]);
  useEffect(() => store.open(), [store]);
  const [inspection, setInspection] = useState<Inspection | undefined>(
    matchMedia(ROOM_FOR_INSPECTOR).matches ? { tab: "timeline" } : undefined,
  );
  const [question, setQuestion] = useState<Question | undefined>(undefined);
  const workflowUrl = useLoaded<{ url: string | null }>(`${store.base}/workflow`).value?.url;
  const actions: TurnActions = useMemo(
    () => ({
      inspect: (turnId) => setInspection({ tab: "timeline", turnId }),
      fork: (afterTurn) => setQuestion({ about: "fork", afterTurn }),
    }),
    [],
  );

  const info = store.info.value;
  if (!info) {
    return (
      <main>
        <header class="bar">
          {menu}
          <h1>{id}</h1>
        </header>
        <div class="empty">
          <p role="status">{store.failure.value ?? "Loading…"}</p>
        </div>
      </main>
    );
  }
  const toggle = (tab: Inspection["tab"]): void => setInspection(inspection?.tab === tab ? undefined : { tab });
  return (
    <>
      <main>
        <header class="bar">
          {menu}
          <div class="title">
            <div>
              <h1>{id}</h1>
              <StatusBadge session={info} />
            </div>
            <p>
              {info.assistant} · user {info.userId} · {formatTokens(info.usage)}
            </p>
          </div>
          {info.parentId && (
            <a
              class="icon"
              href={linkTo(info.parentId)}
              aria-label="Open the parent session"
              title="Open the parent session"
            >
              <CornerLeftUp />
            </a>
          )}
          <IconButton
            icon={ListTree}
            label="Timeline"
            pressed={inspection?.tab === "timeline"}
            onClick={() => toggle("timeline")}
          />
          <IconButton
            icon={Brain}
            label="Memory"
            pressed={inspection?.tab === "memory"}
            onClick={() => toggle("memory")}
          />
          {workflowUrl && (
            <a
              class="icon wide"
              href={workflowUrl}
              target="_blank"
              rel="noreferrer"
              aria-label="Open in Temporal"
              title="Open in Temporal"
            >
              <ExternalLink />
            </a>
          )}
          <IconButton
            icon={GitFork}
            label="Fork the session"
            class="wide"
            onClick={() => setQuestion({ about: "fork" })}
          />
          <IconButton icon={Trash2} label="Erase the session" onClick={() => setQuestion({ about: "erase" })} />
        </header>
        <Conversation store={store} actions={actions} />
        <Composer store={store} info={info} />
      </main>
      {inspection && <Inspector store={store} info={info} inspection={inspection} onChange={setInspection} />}
      {question && <Confirmation store={store} question={question} onClose={() => setQuestion(undefined)} />}
    </>
  );
}
