import { Contrast, LogOut, SquarePen, X } from "lucide-preact";
import type { VNode } from "preact";
import { OwnName } from "../desk/own-name.js";
import { allowedScreens } from "../desk/screens.js";
import { counted } from "../format.js";
import { IconButton } from "../parts/icon-button.js";
import { isStaff, signOut, status } from "../state/account.js";
import { hasToken } from "../state/api.js";
import { linkTo, linkToView, place } from "../state/location.js";
import { switchTheme } from "../state/theme.js";
import { SessionList } from "./session-list.js";

interface Props {
  isOpen: boolean;
  onClose: () => void;
  onNew: () => void;
}

export function Sidebar({ isOpen, onClose, onNew }: Props): VNode {
  const workers = status.value?.workers ?? 0;
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Enter on a link is a click too
    <nav
      class={`sidebar ${isOpen ? "open" : ""}`}
      aria-label="Sessions"
      onClick={({ target }) => (target as Element).closest("a") && onClose()}
    >
      <header class="bar">
        <a class="brand" href={linkTo(undefined)}>
          <img src="console/icon.svg" alt="" width={24} height={24} /> Everloop
        </a>
        <IconButton icon={SquarePen} label="New session" onClick={onNew} />
        <IconButton icon={X} label="Close the list" class="menu" onClick={onClose} />
      </header>
      <div class="screens">
        {allowedScreens().map(({ view, title, icon: Icon, Count }) => (
          <a key={view} href={linkToView(view)} aria-current={place.value.view === view ? "page" : undefined}>
            <Icon /> <span>{title}</span> {Count && <Count />}
          </a>
        ))}
      </div>
      <SessionList onOpen={onClose} />
      <footer>
        {isStaff.value ? (
          <span class={`workers ${workers ? "up" : ""}`}>{counted(workers, "worker")}</span>
        ) : (
          <span>{status.value?.userId}</span>
        )}
        {isStaff.value && <OwnName />}
        <IconButton icon={Contrast} label="Switch between light and dark" onClick={switchTheme} />
        {hasToken() && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      </footer>
    </nav>
  );
}
