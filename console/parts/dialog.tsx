import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../protocol/errors.js";

interface Props {
  title: string;
  action: string;
  isDangerous?: boolean;
  children: ComponentChildren;
  /** Gets the named fields, trimmed. The dialog stays open, and shows the error, if it throws. */
  onSubmit: (fields: Record<string, string>) => Promise<void>;
  onClose: () => void;
}

export function Dialog({ title, action, isDangerous, children, onSubmit, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [state, setState] = useState<{ isBusy?: boolean; failure?: string }>({});
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const fields = [...new FormData(event.target as HTMLFormElement)].map(([name, value]) => [name, `${value}`.trim()]);
    setState({ isBusy: true });
    try {
      await onSubmit(Object.fromEntries(fields));
      dialog.current?.close();
    } catch (error) {
      setState({ failure: messageOf(error) });
    }
  }

  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        {state.failure && (
          <p class="note bad" role="alert">
            {state.failure}
          </p>
        )}
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={isDangerous ? "danger" : "primary"} disabled={state.isBusy}>
            {action}
          </button>
        </div>
      </form>
    </dialog>
  );
}
