import { Check, Copy } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { attempt } from "../state/notices.js";
import { IconButton } from "./icon-button.js";

export function CopyButton({ text }: { text: string }): VNode | null {
  const [isCopied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!isSecureContext) return null;
  return (
    <IconButton icon={isCopied ? Check : Copy} label={isCopied ? "Copied" : "Copy"} onClick={() => attempt(copy)} />
  );
}
