import type { VNode } from "preact";

interface Props<Key extends string> {
  label: string;
  options: Record<Key, string>;
  chosen: Key;
  onChoose: (key: Key) => void;
}

export function Tabs<Key extends string>({ label, options, chosen, onChoose }: Props<Key>): VNode {
  return (
    <fieldset class="tabs" aria-label={label}>
      {(Object.keys(options) as Key[]).map((key) => (
        <button key={key} type="button" aria-pressed={key === chosen} onClick={() => onChoose(key)}>
          {options[key]}
        </button>
      ))}
    </fieldset>
  );
}
