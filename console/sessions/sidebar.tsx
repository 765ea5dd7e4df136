import { Contrast, LogOut, Search, SquarePen, X } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { SessionSummary } from "../../server/api-types.js";
import { formatAge } from "../format.js";
import { IconButton } from "../parts/icon-button.js";
import { StatusBadge } from "../parts/status-badge.js";
import { attempt, hasToken, signOut } from "../state/api.js";
import { goTo, linkTo, openSessionId } from "../state/location.js";
import { loadMoreSessions, sessions, status } from "../state/overview.js";
import { switchTheme } from "../state/theme.js";

/** The list is one stop for Tab, and the arrow keys move within it. */
function moveFocus(event: KeyboardEvent): void {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const stops = [...document.querySelectorAll<HTMLElement>(".search input, .listed")];
  stops[stops.indexOf(event.target as HTMLElement) + by]?.focus();
}

function Listed({ session, isTabStop }: { session: SessionSummary; isTabStop: boolean }): VNode {
  const { id, assistant, lastTurn, updatedAt } = session;
  const last = lastTurn?.error?.message ?? lastTurn?.response.slice(0, 120).replaceAll(/[*#`|]/g, "");
  return (
    <a
      class="listed"
      href={linkTo(id)}
      aria-current={id === openSessionId.value ? "page" : undefined}
      tabIndex={isTabStop ? 0 : -1}
      onKeyDown={moveFocus}
    >
      <strong>{id}</strong>
      <time dateTime={updatedAt}>{formatAge(updatedAt)}</time>
      <span>{last || assistant}</span>
      <StatusBadge session={session} />
    </a>
  );
}

export function Sidebar({
  isOpen,
  onClose,
  onNew,
}: {
  isOpen: boolean;
  onClose: () => void;
  onNew: () => void;
}): VNode {
  const [search, setSearch] = useState("");
  const wanted = search.trim();
  const shown = (sessions.value?.items ?? []).filter(({ id, assistant, userId }) =>
    `${id} ${assistant} ${userId}`.toLowerCase().includes(wanted.toLowerCase()),
  );
  const workers = status.value?.workers;

  function openMatch(event: SubmitEvent): void {
    event.preventDefault();
    goTo((shown.find(({ id }) => id === wanted) ?? shown[0])?.id ?? wanted);
    setSearch("");
  }

  return (
    <nav class={`sidebar ${isOpen ? "open" : ""}`} aria-label="Sessions">
      <header class="bar">
        <a class="brand" href={linkTo(undefined)}>
          <img src="console/icon.svg" alt="" width={24} height={24} /> Everloop
        </a>
        <IconButton icon={SquarePen} label="New session" onClick={onNew} />
        <IconButton icon={X} label="Close the list" class="menu" onClick={onClose} />
      </header>
      <form class="search" onSubmit={openMatch}>
        <Search />
        <input
          type="search"
          aria-label="Find a session"
          placeholder="Find a session"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
          onKeyDown={moveFocus}
        />
      </form>
      <div class="list">
        {shown.map((session, index) => (
          <Listed key={session.id} session={session} isTabStop={index === 0} />
        ))}
        {sessions.value && shown.length === 0 && (
          <p class="hint">{wanted ? "None of those loaded. Enter opens this id." : "No sessions yet."}</p>
        )}
        {sessions.value?.next && (
          <button type="button" class="more" onClick={() => attempt(loadMoreSessions)}>
            Older sessions
          </button>
        )}
      </div>
      <footer>
        <span class={`workers ${workers ? "up" : ""}`}>
          {workers !== undefined && `${workers} worker${workers === 1 ? "" : "s"}`}
        </span>
        <IconButton icon={Contrast} label="Switch between light and dark" onClick={switchTheme} />
        {hasToken() && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      </footer>
    </nav>
  );
}
