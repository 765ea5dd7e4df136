import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { watchButton } from "../state/aim.js";
import { attempt } from "../state/notices.js";
import { refresh } from "../state/use-loaded.js";

interface Props {
  /** Names the act and its target. See state/aim.ts. */
  act: string;
  run: () => Promise<unknown>;
  class?: string;
  title?: string;
  children: ComponentChildren;
}

/** A button that changes something on the server at once. It takes no second click while the first is under way. */
export function ActButton({ act, run, class: kind, title, children }: Props): VNode {
  const [, redraw] = useState({});
  const running = useRef<string | undefined>(undefined);
  async function onClick({ detail: clicks }: MouseEvent): Promise<void> {
    if (running.current === act || clicks > 1) return;
    running.current = act;
    redraw({});
    await attempt(run);
    running.current = undefined;
    redraw({});
    refresh();
  }
  return (
    <button
      key={act}
      ref={watchButton}
      type="button"
      class={kind}
      title={title}
      data-act={act}
      aria-busy={running.current === act}
      onClick={onClick}
    >
      {children}
    </button>
  );
}
