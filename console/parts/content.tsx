import { Image, Paperclip } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { attachmentsOf, type FilePart } from "../../conversation/message.js";
import { sliceText } from "../../conversation/text.js";
import type { Content, Json } from "../../server/api-types.js";

/** A browser takes seconds to lay out megabytes of text. */
const SHOWN_LENGTH = 20_000;

/**
 * Always an <img>, in which an SVG can run no script. An image elsewhere waits for a click, because a model that has
 * been misled can leak the conversation through its address.
 */
export function Picture({ url, alt }: { url: string; alt: string }): VNode {
  const [isWanted, setWanted] = useState(false);
  if (/^data:image\//i.test(url) || isWanted) return <img class="picture" src={url} alt={alt} />;
  const host = /^https?:\/\//i.test(url) && URL.canParse(url) && new URL(url).host;
  if (!host) return <span>{alt}</span>;
  return (
    <button type="button" title={url} onClick={() => setWanted(true)}>
      <Image /> Load image from {host}
    </button>
  );
}

/** Inline bytes lose their type, so that a browser can only save them, and never run them as a page. */
function FileLink({ filename, file_data: url }: FilePart["file"]): VNode {
  const href = url.replace(/^data:[^,]*?(;base64)?,/i, "data:application/octet-stream$1,");
  return (
    <a class="file" href={href} download={filename} target="_blank" rel="noreferrer">
      <Paperclip /> <bdi>{filename}</bdi>
    </a>
  );
}

export function Attachments({ content, alt }: { content: Content | null; alt: string }): VNode {
  return (
    <>
      {attachmentsOf(content).map((part, index) =>
        part.type === "file" ? (
          <FileLink key={index} {...part.file} />
        ) : (
          <Picture key={index} url={part.image_url.url} alt={alt} />
        ),
      )}
    </>
  );
}

export function LongText({ text }: { text: string }): VNode {
  const [length, setLength] = useState(SHOWN_LENGTH);
  return (
    <>
      {sliceText(text, 0, length)}
      {text.length > length && (
        <button type="button" class="more" onClick={() => setLength(length * 5)}>
          Show more of {text.length.toLocaleString()} characters
        </button>
      )}
    </>
  );
}

/** Marks that reorder or hide text are spelt out, so that an approval shows what the tool will get. */
export function toJson(value: Json): string {
  return JSON.stringify(value, null, 2).replaceAll(
    /[\p{Bidi_Control}\u200B\uFEFF]/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** A labelled input or result. */
export function Value({ label, value }: { label: string; value: Json }): VNode {
  return (
    <figure class="value">
      <figcaption>{label}</figcaption>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard */}
      <pre tabIndex={0}>
        <LongText text={typeof value === "string" ? value : toJson(value)} />
      </pre>
    </figure>
  );
}
