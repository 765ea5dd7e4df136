import type { LucideIcon } from "lucide-preact";
import type { VNode } from "preact";

interface Props {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
  class?: string;
  pressed?: boolean;
}

export function IconButton({ icon: Icon, label, onClick, class: kind = "", pressed }: Props): VNode {
  return (
    <button
      type="button"
      class={`icon ${kind}`}
      aria-label={label}
      title={label}
      aria-pressed={pressed}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}
