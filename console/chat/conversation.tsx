import { ArrowDown } from "lucide-preact";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { SessionInfo } from "../../server/api-types.js";
import { IconButton } from "../parts/icon-button.js";
import { isStaff } from "../state/account.js";
import { attempt } from "../state/notices.js";
import type { SessionStore } from "../state/session-store.js";
import { toBlocks } from "./blocks.js";
import { OutgoingList } from "./outgoing-list.js";
import { TurnBlock } from "./turn-block.js";
import type { TurnActions } from "./turn-footer.js";
import { Waits } from "./waits.js";

const NEAR_END_PX = 40;
const NEAR_START_PX = 600;

interface Props {
  store: SessionStore;
  info: SessionInfo;
  actions: TurnActions;
}

export function Conversation({ store, info, actions }: Props): VNode {
  const scroller = useRef<HTMLElement>(null);
  const view = useRef({ isFollowing: true, top: 0, fromEnd: 0, isLoading: false }).current;
  const [isAtEnd, setAtEnd] = useState(true);
  const blocks = toBlocks(store.entries.value, store.turns.value, store.earlier.value !== null);
  const last = info.turn || info.queued > 0 ? undefined : blocks.findLast(({ entries }) => entries.length > 0)?.key;
  const mayRewind = !info.parentId && (isStaff.value || !info.paused);

  function toEnd(): void {
    view.isFollowing = true;
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => view.isFollowing && toEnd());
    for (const element of [scroller.current, scroller.current?.firstElementChild])
      if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  // Earlier messages go in above, and what the reader looks at must stay where it is.
  const first = store.entries.value[0]?.position;
  view.fromEnd = scroller.current ? scroller.current.scrollHeight - scroller.current.scrollTop : 0;
  useLayoutEffect(() => scroller.current?.scrollTo(0, scroller.current.scrollHeight - view.fromEnd), [first]);

  async function loadEarlier(): Promise<void> {
    if (view.isLoading || store.earlier.value === null) return;
    view.isLoading = true;
    await attempt(() => store.loadEarlier());
    view.isLoading = false;
  }

  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    // Only a move upwards ends the following: text that arrives also puts distance below the view.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) view.isFollowing = true;
    else if (scrollTop < view.top) view.isFollowing = false;
    view.top = scrollTop;
    setAtEnd(view.isFollowing);
    if (scrollTop < NEAR_START_PX && !view.isFollowing) void loadEarlier();
  }

  return (
    <div class="conversation">
      <section
        ref={scroller}
        class="scroller"
        aria-label="Conversation"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
        tabIndex={0}
        onScroll={(event) => onScroll(event.currentTarget)}
      >
        <div class="column">
          {store.earlier.value !== null && (
            <button type="button" class="more" onClick={loadEarlier}>
              Earlier messages
            </button>
          )}
          {blocks.length === 0 && <p class="hint">Send {info.assistant} a first message.</p>}
          {blocks.map(({ key, turn, entries }) => (
            <TurnBlock
              key={key}
              store={store}
              turn={turn}
              entries={entries}
              isLast={key === last}
              mayRewind={mayRewind}
              actions={actions}
            />
          ))}
          <OutgoingList store={store} info={info} />
          <Waits store={store} info={info} ask={actions.ask} />
        </div>
      </section>
      {!isAtEnd && <IconButton icon={ArrowDown} label="Go to the newest message" class="to-end" onClick={toEnd} />}
    </div>
  );
}
