import { X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { SessionInfo, TurnInfo } from "../../server/api-types.js";
import { IconButton } from "../parts/icon-button.js";
import { path } from "../state/api.js";
import type { SessionStore } from "../state/session-store.js";
import { useLoaded } from "../state/use-loaded.js";
import { MemoryPanel } from "./memory-panel.js";
import { Timeline, TurnSummary, type TurnTimeline } from "./timeline.js";

export interface Inspection {
  tab: "timeline" | "memory";
  /** Default: the latest turn that has begun. */
  turnId?: string;
}

interface Props {
  store: SessionStore;
  info: SessionInfo;
  inspection: Inspection;
  onChange: (inspection: Inspection | undefined) => void;
}

function TurnPanel({
  store,
  info,
  turn,
  tab,
}: Pick<Props, "store" | "info"> & { turn: TurnInfo; tab: Inspection["tab"] }): VNode {
  const { value, failure } = useLoaded<TurnTimeline>(store.base + path`/turns/${turn.id}/timeline`, turn);
  if (tab === "memory") return <MemoryPanel userId={info.userId} events={value?.events ?? []} />;
  return (
    <>
      <TurnSummary turn={turn} />
      {failure && <p class="note bad">{failure}</p>}
      {value && <Timeline {...value} />}
    </>
  );
}

export function Inspector({ store, info, inspection, onChange }: Props): VNode {
  const panel = useRef<HTMLElement>(null);
  const { tab, turnId } = inspection;
  const turn = store.turns.value.get(turnId ?? info.turn?.id ?? info.lastTurn?.id ?? "");
  const opener = useRef<Element | null>(null);

  useEffect(() => {
    if (turnId === undefined) return;
    opener.current = document.activeElement;
    panel.current?.focus();
  }, [turnId]);

  function close(): void {
    if (opener.current instanceof HTMLElement) opener.current.focus();
    onChange(undefined);
  }

  return (
    <aside
      ref={panel}
      class="inspector"
      aria-label="Inspector"
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && close()}
    >
      <header class="bar">
        <h2>{tab === "memory" ? `Memory of ${info.userId}` : "Timeline"}</h2>
        {turnId && (
          <button type="button" class="quiet" onClick={() => onChange({ tab })}>
            Follow the latest
          </button>
        )}
        <IconButton icon={X} label="Close the inspector" onClick={close} />
      </header>
      <div class="panel">
        {turn && <TurnPanel key={turn.id} store={store} info={info} turn={turn} tab={tab} />}
        {!turn && tab === "memory" && <MemoryPanel userId={info.userId} events={[]} />}
        {!turn && tab === "timeline" && <p class="hint">Each turn's model and tool calls appear here.</p>}
      </div>
    </aside>
  );
}
