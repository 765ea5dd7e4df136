import {
  ArrowRightLeft,
  CornerLeftUp,
  Ellipsis,
  ExternalLink,
  GitFork,
  Headset,
  type LucideIcon,
  PanelRight,
  Pencil,
  Trash2,
} from "lucide-preact";
import type { VNode } from "preact";
import type { SessionInfo } from "../../server/api-types.js";
import { formatTokens } from "../format.js";
import { ActButton } from "../parts/act-button.js";
import type { Ask } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { StatusBadge } from "../parts/status-badge.js";
import { isOperator, isStaff, ownName } from "../state/account.js";
import { send } from "../state/api.js";
import { linkTo } from "../state/location.js";
import type { SessionStore } from "../state/session-store.js";
import { useLoaded } from "../state/use-loaded.js";
import { EraseDialog, ForkDialog, HandOffDialog, RenameDialog, type SessionDialogProps } from "./session-dialogs.js";

const MENU_ID = "session-menu";

interface Props {
  store: SessionStore;
  info: SessionInfo;
  menu: VNode;
  ask: Ask;
  isInspecting: boolean;
  onInspect: () => void;
}

export function SessionHeader({ store, info, menu, ask, isInspecting, onInspect }: Props): VNode {
  const { id, title, assistant, userId, tenantId, usage, parentId, paused } = info;
  const workflowUrl = useLoaded<{ url: string | null }>(isOperator.value ? `${store.base}/workflow` : undefined).value
    ?.url;
  const mayHandOver = isStaff.value && !parentId;
  const facts = [
    title && id,
    assistant,
    isStaff.value && `user ${userId}`,
    isStaff.value && tenantId,
    usage.totalTokens && formatTokens(usage),
  ];

  const item = (Icon: LucideIcon, label: string, Asked: (props: SessionDialogProps) => VNode): VNode => (
    <button
      type="button"
      popovertarget={MENU_ID}
      onClick={() => ask((onClose) => <Asked store={store} onClose={onClose} />)}
    >
      <Icon /> {label}
    </button>
  );

  return (
    <header class="bar">
      {menu}
      <div class="title">
        <div>
          <h1 dir="auto">{title ?? id}</h1>
          <StatusBadge session={info} />
        </div>
        <p>{facts.filter(Boolean).join(" · ")}</p>
      </div>
      {parentId && (
        <a class="icon" href={linkTo(parentId)} aria-label="Open the parent session" title="Open the parent session">
          <CornerLeftUp />
        </a>
      )}
      {mayHandOver && !paused && (
        <ActButton
          act={`pause ${id}`}
          class="quiet brief"
          title="Stop the assistant, and answer in its place"
          run={() => send("POST", `${store.base}/pause`, { by: ownName.value })}
        >
          <Headset /> <span>Take over</span>
        </ActButton>
      )}
      <IconButton icon={PanelRight} label="Timeline, memory and files" pressed={isInspecting} onClick={onInspect} />
      <button type="button" class="icon" aria-label="More" title="More" popovertarget={MENU_ID}>
        <Ellipsis />
      </button>
      <div class="anchor">
        <div
          id={MENU_ID}
          class="popover"
          popover="auto"
          onBeforeToggle={({ currentTarget }) => placeBelow(currentTarget)}
        >
          {item(Pencil, "Rename", RenameDialog)}
          {item(GitFork, "Fork the session", ForkDialog)}
          {mayHandOver && item(ArrowRightLeft, "Hand to another assistant", HandOffDialog)}
          {workflowUrl && (
            <a href={workflowUrl} target="_blank" rel="noreferrer">
              <ExternalLink /> Open in Temporal
            </a>
          )}
          {item(Trash2, "Erase the session", EraseDialog)}
        </div>
      </div>
    </header>
  );
}

/** A popover lies in the top layer, where nothing places it relative to its parent. */
function placeBelow(popover: HTMLElement): void {
  const { right, top } = (popover.parentElement as HTMLElement).getBoundingClientRect();
  popover.style.inset = `${top}px ${innerWidth - right}px auto auto`;
}
