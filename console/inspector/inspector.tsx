import { X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { SessionInfo } from "../../server/api-types.js";
import type { Ask } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { Problem } from "../parts/problem.js";
import { Tabs } from "../parts/tabs.js";
import { path } from "../state/api.js";
import type { SessionStore } from "../state/session-store.js";
import { useLoaded } from "../state/use-loaded.js";
import type { TurnTimeline } from "./call-facts.js";
import { FilesPanel } from "./files-panel.js";
import { MemoryPanel } from "./memory-panel.js";
import { Timeline, TurnSummary } from "./timeline.js";

const TABS = { timeline: "Timeline", memory: "Memory", files: "Files" };

export interface Inspection {
  tab: keyof typeof TABS;
  /** Default: the latest turn that has begun. */
  turnId?: string;
}

interface Props {
  store: SessionStore;
  info: SessionInfo;
  inspection: Inspection;
  ask: Ask;
  onChange: (inspection: Inspection | undefined) => void;
}

export function Inspector({ store, info, inspection, ask, onChange }: Props): VNode {
  const panel = useRef<HTMLElement>(null);
  const opener = useRef<Element | null>(null);
  const { tab, turnId } = inspection;
  const chosen = store.turns.value.get(turnId ?? "");
  const isChosen = chosen !== undefined && !chosen.takenBack;
  const latest = info.turn?.id ?? store.entries.value.findLast((entry) => entry.turnId !== null)?.turnId;
  const turn = isChosen ? chosen : store.turns.value.get(latest ?? "");
  const target = turn && store.base + path`/turns/${turn.id}`;
  const { value: timeline, failure } = useLoaded<TurnTimeline>(target && `${target}/timeline`, turn);

  useEffect(() => {
    // It takes the focus when a person has just opened it, but not when it opens with the session.
    if (!document.activeElement?.matches("main button")) return;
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
        <Tabs label="Panel" options={TABS} chosen={tab} onChoose={(tab) => onChange({ tab, turnId })} />
        <IconButton icon={X} label="Close the inspector" onClick={close} />
      </header>
      <div class="panel">
        {isChosen && tab !== "files" && turnId !== latest && (
          <p class="earlier">
            This is an earlier turn.
            <button type="button" class="quiet" onClick={() => onChange({ tab })}>
              Follow the latest
            </button>
          </p>
        )}
        {tab === "files" && <FilesPanel store={store} ask={ask} />}
        {tab === "memory" && (
          <MemoryPanel
            userId={info.userId}
            events={timeline?.events ?? []}
            revision={store.revisionOf("memory")}
            ask={ask}
          />
        )}
        {tab === "timeline" && !turn && <p class="hint">Each turn's model and tool calls appear here.</p>}
        {tab === "timeline" && turn && target && (
          <>
            <TurnSummary turn={turn} />
            <Problem text={failure} />
            {timeline && <Timeline key={target} {...timeline} target={target} ask={ask} />}
          </>
        )}
      </div>
    </aside>
  );
}
