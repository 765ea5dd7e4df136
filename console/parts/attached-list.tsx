import { Paperclip, X } from "lucide-preact";
import type { VNode } from "preact";
import { type Attached, isImage } from "../state/attach.js";
import { IconButton } from "./icon-button.js";

/** The files of a message that is not sent yet. */
export function AttachedList({
  files,
  onRemove,
}: {
  files: Attached[];
  onRemove?: (file: Attached) => void;
}): VNode | null {
  if (files.length === 0) return null;
  return (
    <ul class="attached" aria-label="Attached files">
      {files.map((file, index) => (
        <li key={index}>
          {isImage(file) ? <img src={file.data} alt="" /> : <Paperclip />}
          <bdi>{file.name ?? "Image"}</bdi>
          {onRemove && (
            <IconButton icon={X} label={`Remove ${file.name ?? "the image"}`} onClick={() => onRemove(file)} />
          )}
        </li>
      ))}
    </ul>
  );
}
