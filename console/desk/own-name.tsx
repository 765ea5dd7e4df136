import { UserRound } from "lucide-preact";
import type { VNode } from "preact";
import { Dialog, useDialog } from "../parts/dialog.js";
import { ownName, setOwnName } from "../state/account.js";

/** A token does not say who holds it, so staff give their own name. */
export function OwnName(): VNode {
  const [dialog, ask] = useDialog();
  function change(): void {
    ask((onClose) => (
      <Dialog title="Your name" action="Save" onSubmit={async ({ name }) => setOwnName(name)} onClose={onClose}>
        <label>
          Name <input name="name" defaultValue={ownName.value} maxLength={50} autocomplete="name" />
          <small>It is recorded with what you decide and reply, and kept in this browser until you sign out.</small>
        </label>
      </Dialog>
    ));
  }
  return (
    <>
      <button type="button" class="quiet own-name" title="Your name" onClick={change}>
        <UserRound /> <span>{ownName.value ?? "Name"}</span>
      </button>
      {dialog}
    </>
  );
}
