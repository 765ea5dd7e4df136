// The parts of a tool's result whose content is still to come: promises, responses, blobs and streams.
import { setImmediate as nextTick } from "node:timers/promises";
import { refuseIfTooLarge } from "../../conversation/validate.js";
import { bytesIn, hasFields, toJson } from "../../protocol/to-json.js";

/** What a read counts for at least, so that an endless run of empty ones is refused too. */
const LEAST_BYTES = 16;
const READS_PER_TICK = 1000;

export class FileBytes {
  constructor(
    readonly data: Uint8Array,
    readonly mediaType?: string,
    readonly name?: string,
  ) {}
}

/** Not a page of an API's client, which has its data in fields and would fetch every further page. */
function isStream(value: unknown): value is AsyncIterable<unknown> {
  const object = Object(value);
  return (
    Symbol.asyncIterator in object &&
    (["pipe", "getReader", "next"].some((method) => method in object) || !hasFields(object))
  );
}

/** By its tag, since undici and node-fetch have classes of their own. */
export function isResponse(value: unknown): value is Response {
  return Object(value)[Symbol.toStringTag] === "Response";
}

export function isPending(value: unknown): value is object {
  return typeof Object(value).then === "function" || isResponse(value) || value instanceof Blob || isStream(value);
}

/** Reads for one result, up to the size that a result may have. */
export class PendingReader {
  private readonly contents = new Map<object, Promise<unknown>>();
  private bytes = 0;
  private reads = 0;

  constructor(private readonly signal: AbortSignal) {}

  /** What stands for `value`. Bytes with a type or a name come as `FileBytes`. */
  async read(value: unknown): Promise<unknown> {
    if (!isPending(value)) return value;
    const content = this.contents.get(value) ?? this.contentOf(value);
    this.contents.set(value, content);
    const [read] = await Promise.all([content, this.count(0)]);
    return this.read(read);
  }

  private async count(bytes: number): Promise<void> {
    this.bytes += Math.max(bytes, LEAST_BYTES);
    refuseIfTooLarge(this.bytes, "What was read of it");
    // A source that never waits would keep the tool's timeout from firing.
    if (++this.reads % READS_PER_TICK === 0) await nextTick();
    this.signal.throwIfAborted();
  }

  private async contentOf(pending: object): Promise<unknown> {
    if (pending instanceof Blob)
      return this.fileOf(pending.stream(), pending.type, (pending as { name?: string }).name);
    if (!isResponse(pending)) return isStream(pending) ? this.collect(pending) : pending;
    if (pending.bodyUsed) throw new Error("The body of its Response was read already. Return what was read.");
    const body = pending.body ? await this.fileOf(pending.body, pending.headers.get("content-type") ?? "") : "";
    return pending.ok && body !== "" ? body : { status: pending.status, body };
  }

  private async fileOf(stream: AsyncIterable<unknown>, mediaType: string, name?: string): Promise<unknown> {
    const data = await this.collect(stream);
    return data instanceof Uint8Array ? new FileBytes(data, mediaType, name) : "";
  }

  /** Chunks of bytes or of text are joined. Anything else is a list. */
  private async collect(stream: AsyncIterable<unknown>): Promise<unknown> {
    const chunks: unknown[] = [];
    // An iterator would be used up by being weighed.
    const unweighed = (item: object): string | undefined =>
      isPending(item) || typeof Object(item).next === "function" ? "" : undefined;
    for await (const chunk of stream) {
      chunks.push(chunk);
      await this.count(bytesIn(chunk)?.length ?? JSON.stringify(toJson(chunk, unweighed)).length);
    }
    if (chunks.length === 0) return chunks;
    if (chunks.every((chunk) => chunk instanceof Uint8Array)) return Buffer.concat(chunks);
    const isPiped = stream instanceof ReadableStream || "pipe" in stream;
    const isText = isPiped && !(stream as { readableObjectMode?: boolean }).readableObjectMode;
    return isText && chunks.every((chunk) => typeof chunk === "string") ? chunks.join("") : chunks;
  }
}
