import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { explain } from "../state/notices.js";
import { refresh } from "../state/use-loaded.js";
import { Problem } from "./problem.js";

interface Props {
  title: string;
  /** Without one, the dialog only shows something. */
  action?: string;
  isDangerous?: boolean;
  isWide?: boolean;
  /** While what the person must see first has not loaded. */
  isUnready?: boolean;
  children: ComponentChildren;
  /** Gets the named fields, trimmed. The dialog stays open, and shows the error, if it throws. */
  onSubmit?: (fields: Record<string, string>) => Promise<unknown>;
  onClose: () => void;
}

export function Dialog({ title, action, isDangerous, isWide, isUnready, children, onSubmit, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [state, setState] = useState<{ isBusy?: boolean; failure?: string }>({});
  // The state is drawn a moment later, and a second submit can come before that.
  const isBusy = useRef(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    if (isBusy.current || isUnready) return;
    const fields = [...new FormData(event.target as HTMLFormElement)].map(([name, value]) => [name, `${value}`.trim()]);
    isBusy.current = true;
    setState({ isBusy: true });
    try {
      await onSubmit?.(Object.fromEntries(fields));
      dialog.current?.close();
    } catch (error) {
      isBusy.current = false;
      setState({ failure: explain(error) });
    }
    refresh();
  }

  return (
    <dialog
      ref={dialog}
      class={isWide ? "large" : undefined}
      aria-label={title}
      // What is under way cannot be called back, so nothing may look as if it did that.
      closedby={state.isBusy ? "none" : "closerequest"}
      onCancel={(event) => isBusy.current && event.preventDefault()}
      onClose={onClose}
      onKeyDown={(event) => event.stopPropagation()}
    >
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Problem text={state.failure} />
        <div class="actions">
          <button type="button" disabled={state.isBusy} onClick={() => dialog.current?.close()}>
            {action ? "Cancel" : "Close"}
          </button>
          {action && (
            <button type="submit" class={isDangerous ? "danger" : "primary"} disabled={state.isBusy || isUnready}>
              {action}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

/** A dialog is held by what stays on the page, so that no change behind it closes it. */
export function useDialog(): [shown: VNode | undefined, ask: Ask] {
  const [shown, setShown] = useState<VNode | undefined>(undefined);
  return [shown, useRef<Ask>((make) => setShown(make(() => setShown(undefined)))).current];
}

export type Ask = (make: (onClose: () => void) => VNode) => void;
