import { Search } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { SessionSummary } from "../../server/api-types.js";
import { formatAge } from "../format.js";
import { usePages } from "../parts/pages.js";
import { StatusBadge } from "../parts/status-badge.js";
import { AIM_MS } from "../state/aim.js";
import { exists, get, type Page, path, withQuery } from "../state/api.js";
import { goTo, linkTo, place } from "../state/location.js";
import { attempt, explainTurnFailure } from "../state/notices.js";
import { beat } from "../state/use-loaded.js";
import { useSettled } from "../state/use-settled.js";

const PAGE_SIZE = 30;
const FILTERS = {
  All: "/sessions",
  Waiting: "/sessions?status=waiting",
  Running: "/sessions?status=running",
  "With a person": "/sessions?paused=true",
};

/** The list is one stop for Tab, and the arrow keys move within it. */
function moveFocus(event: KeyboardEvent): void {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const stops = [...document.querySelectorAll<HTMLElement>(".sidebar .search input, .listed")];
  stops[stops.indexOf(event.target as HTMLElement) + by]?.focus();
}

function Listed({ session, isTabStop }: { session: SessionSummary; isTabStop: boolean }): VNode {
  const { id, title, assistant, lastTurn, updatedAt } = session;
  const last = lastTurn?.error
    ? explainTurnFailure(lastTurn.error)
    : lastTurn?.response.slice(0, 120).replaceAll(/[*#`|]/g, "");
  return (
    <a
      class="listed"
      href={linkTo(id)}
      title={id}
      aria-current={id === place.value.sessionId ? "page" : undefined}
      tabIndex={isTabStop ? 0 : -1}
      onKeyDown={moveFocus}
    >
      <strong>{title ?? id}</strong>
      <time dateTime={updatedAt}>{formatAge(updatedAt)}</time>
      <span>{last || assistant}</span>
      <StatusBadge session={session} />
    </a>
  );
}

/** Rows keep their places while a pointer moves over them, and for a moment after. */
function useSteadyRows(rows: SessionSummary[] | undefined): [SessionSummary[] | undefined, () => void] {
  const [held, setHeld] = useState<SessionSummary[] | undefined>(undefined);
  const timer = useRef<number | undefined>(undefined);
  useEffect(() => setHeld(undefined), [rows === undefined]);
  function hold(): void {
    setHeld(held ?? rows);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => setHeld(undefined), AIM_MS);
  }
  return [rows && (held ?? rows), hold];
}

export function SessionList({ onOpen }: { onOpen: () => void }): VNode {
  const [typed, setTyped] = useState("");
  const [filter, setFilter] = useState(FILTERS.All);
  const search = useSettled(typed.trim());
  const { items, footer } = usePages<SessionSummary>(withQuery(filter, { limit: PAGE_SIZE, search }), beat.value);
  const [rows, hold] = useSteadyRows(items);

  /** Opens only what the words name beyond doubt: the session of that id, or else their one match. */
  async function openNamed(wanted: string): Promise<void> {
    const matches = async (): Promise<SessionSummary[]> =>
      (await get<Page<SessionSummary, string>>(withQuery(filter, { search: wanted, limit: 2 }))).items;
    const isId = await exists(path`/sessions/${wanted}`).catch(() => false);
    const [only, second] = isId ? [{ id: wanted }] : await matches();
    if (!only || second) return document.querySelector<HTMLElement>(".listed")?.focus();
    goTo(only.id);
    setTyped("");
    onOpen();
  }

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (typed.trim()) void attempt(() => openNamed(typed.trim()));
  }

  return (
    <>
      <form class="finder" onSubmit={submit}>
        <label class="search">
          <Search />
          <input
            type="search"
            aria-label="Find a session"
            placeholder="Find"
            maxLength={200}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
            onKeyDown={moveFocus}
          />
        </label>
        <select aria-label="Show sessions" value={filter} onChange={(event) => setFilter(event.currentTarget.value)}>
          {Object.entries(FILTERS).map(([name, target]) => (
            <option key={name} value={target}>
              {name}
            </option>
          ))}
        </select>
      </form>
      <div class="list" onPointerMove={hold}>
        {rows?.map((session, index) => (
          <Listed key={session.id} session={session} isTabStop={index === 0} />
        ))}
        {rows?.length === 0 && (
          <p class="hint">{search || filter !== FILTERS.All ? "No session matches." : "No sessions yet."}</p>
        )}
        {footer}
      </div>
    </>
  );
}
