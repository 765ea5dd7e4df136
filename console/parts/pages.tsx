// Every list shows one page and reads it whole again, so it cannot drift from the server, however long it is.
import { ChevronLeft, ChevronRight } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { isOffline, type Page, withQuery } from "../state/api.js";
import { useLoaded } from "../state/use-loaded.js";
import { Problem } from "./problem.js";

export interface Pages<Item> {
  /** `undefined` until the page has loaded. */
  items: Item[] | undefined;
  hasMore: boolean;
  /** The failure, if there is one, and the way to other pages. */
  footer: VNode;
}

export function usePages<Item>(target: string, revision: unknown): Pages<Item> {
  const [walked, setWalked] = useState({ target, cursors: [] as string[] });
  const cursors = walked.target === target ? walked.cursors : [];
  const { value, failure } = useLoaded<Page<Item, string>>(withQuery(target, { after: cursors.at(-1) }), revision);
  const next = value?.next;
  function goTo(event: MouseEvent, to: string[]): void {
    (event.currentTarget as Element).closest(".list, .panel, .screen")?.scrollTo(0, 0);
    setWalked({ target, cursors: to });
  }
  const footer = (
    <>
      {/* The banner says so when the server is away. */}
      {!isOffline.value && <Problem text={failure} />}
      {(next || cursors.length > 0) && (
        <div class="pager">
          <button
            type="button"
            class="quiet"
            disabled={cursors.length === 0}
            onClick={(event) => goTo(event, cursors.slice(0, -1))}
          >
            <ChevronLeft /> Previous
          </button>
          <small>Page {cursors.length + 1}</small>
          <button
            type="button"
            class="quiet"
            disabled={!next}
            onClick={(event) => next && goTo(event, [...cursors, next])}
          >
            Next <ChevronRight />
          </button>
        </div>
      )}
    </>
  );
  return { items: value?.items, hasMore: Boolean(next), footer };
}
