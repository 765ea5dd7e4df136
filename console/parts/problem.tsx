import type { VNode } from "preact";

export function Problem({ text }: { text: string | undefined }): VNode | null {
  return text ? (
    <p class="note bad" role="alert">
      {text}
    </p>
  ) : null;
}
