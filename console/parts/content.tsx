import { Image } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { imagesOf } from "../../conversation/message.js";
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

export function Pictures({ content, alt }: { content: Content | null; alt: string }): VNode {
  return (
    <>
      {imagesOf(content).map(({ image_url }, index) => (
        <Picture key={index} url={image_url.url} alt={alt} />
      ))}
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
function toJson(value: Json): string {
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
      <pre>
        <LongText text={typeof value === "string" ? value : toJson(value)} />
      </pre>
    </figure>
  );
}
