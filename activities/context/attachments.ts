// Images and files in a prompt. Until the request is made, each is only a pointer to its bytes.
import { digestOf } from "../../conversation/ids.js";
import {
  type Attachment,
  attachmentsOf,
  type ContentPart,
  type StoredMessage,
  urlOf,
} from "../../conversation/message.js";
import { type BlobPart, unpackPart } from "../../prisma/store/packed-content.js";
import { LIMITS } from "../../protocol/limits.js";
import { withinHeapShare } from "../step/heap-share.js";
import type { TurnScope } from "../step/turn-scope.js";

/** With a `blob`, its data URL ends at the comma. */
export type PromptAttachment = Attachment & { blob?: BlobPart };

export function toPromptAttachment(packed: BlobPart | Attachment): PromptAttachment {
  return packed.type === "blob" ? { ...(packed.part as Attachment), blob: packed } : packed;
}

export function promptAttachmentsOf(messages: StoredMessage[]): PromptAttachment[] {
  return messages.flatMap(({ content }) => attachmentsOf(content));
}

export function digestOfAttachment(part: PromptAttachment): string {
  return part.blob?.digest ?? digestOf(urlOf(part));
}

export function nameOf(part: Attachment): string {
  return part.type === "file" ? `the file ${JSON.stringify(part.file.filename)}` : "an image";
}

/** The newest that fit one request. */
export function sendableAttachments(messages: StoredMessage[]): PromptAttachment[] {
  let room = LIMITS.requestAttachmentBytes;
  const fits = ({ blob }: PromptAttachment): boolean => {
    room -= blob?.size ?? 0;
    return room >= 0 || !blob;
  };
  return promptAttachmentsOf(messages).reverse().filter(fits).reverse();
}

/** Runs `send` on the messages as a model gets them, with every image and file whole. */
export function withAttachments<T>(
  scope: TurnScope,
  messages: StoredMessage[],
  send: (messages: StoredMessage[]) => Promise<T>,
): Promise<T> {
  const sendable = new Set(sendableAttachments(messages));
  const load = async (part: PromptAttachment): Promise<ContentPart> => {
    const { blob } = part;
    if (!blob) return part;
    if (sendable.has(part)) return scope.read((reader) => unpackPart(reader, blob));
    return { type: "text", text: `[Here was ${nameOf(part)}, left out to make room for newer ones.]` };
  };
  return withinHeapShare(
    [...sendable].flatMap(({ blob }) => blob ?? []),
    async () => {
      const whole: StoredMessage[] = [];
      for (const message of messages) {
        const parts: ContentPart[] = [];
        for (const part of Array.isArray(message.content) ? message.content : []) {
          parts.push(part.type === "text" ? part : await load(part));
        }
        whole.push(parts.length > 0 ? ({ ...message, content: parts } as StoredMessage) : message);
      }
      return send(whole);
    },
  );
}
