import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { status } from "../state/account.js";

/** With no worker up, nobody can say which assistants there are, and the name is typed. */
export function AssistantField({ initial }: { initial?: string }): VNode {
  // Read once, so that a worker's start does not replace a field that is being typed in.
  const [known] = useState(() => status.peek()?.assistants.map(({ name }) => name) ?? []);
  if (known.length === 0) {
    return (
      <label>
        Assistant <input name="assistant" defaultValue={initial} required />
      </label>
    );
  }
  return (
    <label>
      Assistant
      <select name="assistant">
        {[...new Set(initial ? [initial, ...known] : known)].map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}
