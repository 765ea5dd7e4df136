import { Headset } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { SessionInfo } from "../../server/api-types.js";
import { type Inspection, Inspector } from "../inspector/inspector.js";
import { ActButton } from "../parts/act-button.js";
import { useDialog } from "../parts/dialog.js";
import { Problem } from "../parts/problem.js";
import { isStaff, ownName } from "../state/account.js";
import { isOffline, send } from "../state/api.js";
import { SessionStore } from "../state/session-store.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { SessionHeader } from "./session-header.js";
import type { TurnActions } from "./turn-footer.js";

/** Narrower than this, the inspector covers the chat, so it starts closed. */
const ROOM_FOR_INSPECTOR = "(min-width: 1180px)";

function Paused({ store }: { store: SessionStore }): VNode {
  return (
    <p class="note person">
      <Headset />
      <span>{isStaff.value ? "You reply in the assistant's place." : "A person is answering this conversation."}</span>
      {isStaff.value && (
        <ActButton act={`resume ${store.id}`} run={() => send("POST", `${store.base}/resume`, { by: ownName.value })}>
          Hand back
        </ActButton>
      )}
    </p>
  );
}

function OpenSession({ store, info, menu }: { store: SessionStore; info: SessionInfo; menu: VNode }): VNode {
  const [inspection, setInspection] = useState<Inspection | undefined>(
    isStaff.value && matchMedia(ROOM_FOR_INSPECTOR).matches ? { tab: "timeline" } : undefined,
  );
  const [dialog, ask] = useDialog();
  const actions: TurnActions = useMemo(
    () => ({ inspect: (turnId) => setInspection({ tab: "timeline", turnId }), ask }),
    [],
  );
  const toggle = (): void => setInspection(inspection ? undefined : { tab: "timeline" });
  const failure = isOffline.value ? undefined : store.failure.value;
  return (
    <>
      <main>
        <SessionHeader
          store={store}
          info={info}
          menu={menu}
          ask={ask}
          isInspecting={Boolean(inspection)}
          onInspect={toggle}
        />
        <Conversation store={store} info={info} actions={actions} />
        <div class="above-composer">
          <Problem text={failure && `This conversation may be out of date. ${failure}`} />
          {info.paused && <Paused store={store} />}
        </div>
        <Composer store={store} info={info} />
      </main>
      {inspection && <Inspector store={store} info={info} inspection={inspection} ask={ask} onChange={setInspection} />}
      {dialog}
    </>
  );
}

export function SessionView({ id, menu }: { id: string; menu: VNode }): VNode {
  const store = useMemo(() => new SessionStore(id), [id]);
  useEffect(() => store.open(), [store]);
  const info = store.info.value;
  if (info) return <OpenSession key={info.createdAt} store={store} info={info} menu={menu} />;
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
