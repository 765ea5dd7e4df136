// Files for a message. What the server or the model would refuse is refused here, before anything is sent.
import { attachmentsOf } from "../../conversation/message.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Content } from "../../server/api-types.js";
import { formatSize } from "../format.js";

/** As the API takes it. `data` is a data URL or a link. */
export interface Attached {
  name?: string;
  mediaType?: string;
  data: string;
}

const READABLE_IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export function isImage({ data }: Attached): boolean {
  return data.startsWith("data:image/");
}

export function attachedIn(content: Content | null): Attached[] {
  return attachmentsOf(content).map((part) => {
    if (part.type === "file")
      return { name: part.file.filename, mediaType: part.file.media_type, data: part.file.file_data };
    // A link says nothing of its type.
    return { mediaType: part.image_url.url.startsWith("data:") ? undefined : "image/*", data: part.image_url.url };
  });
}

export function toDataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("The file cannot be read. It may be a folder."));
    reader.readAsDataURL(blob);
  });
}

export async function readAttached(file: File, others: Attached[]): Promise<Attached> {
  const { name, size, type } = file;
  const used = others.reduce((sum, { data }) => sum + (data.length * 3) / 4, 0);
  if (size === 0) throw new Error(`${name} is empty.`);
  if (others.length >= LIMITS.files) throw new Error(`${name} is one too many: a message takes ${LIMITS.files} files.`);
  if (used + size >= LIMITS.contentBytes)
    throw new Error(`${name} is ${formatSize(size)}, and a message takes ${formatSize(LIMITS.contentBytes)} in all.`);
  if (type.startsWith("image/")) {
    if (!READABLE_IMAGE.test(type)) throw new Error(`${name} is not a PNG, JPEG, GIF or WebP image.`);
    const bitmap = await createImageBitmap(file).catch(() => undefined);
    if (!bitmap) throw new Error(`${name} is damaged, or is not an image.`);
    bitmap.close();
  }
  return { name, data: await toDataUrl(file) };
}
