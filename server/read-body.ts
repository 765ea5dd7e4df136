// Hono's bodyLimit copies the request, which fails on Node unless the global Request is replaced.
import { parseExact } from "../conversation/exact-json.js";
import { EverloopError, messageOf } from "../protocol/errors.js";

function tooLarge(maxBytes: number): EverloopError {
  return new EverloopError("TOO_LARGE", `The body is over ${maxBytes} bytes. Send less, or an image by its URL.`);
}

/** @throws EverloopError `TOO_LARGE` */
export async function readBytes({ body, headers }: Request, maxBytes: number): Promise<Buffer> {
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge(maxBytes);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw tooLarge(maxBytes);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    // The rest is thrown away. Hanging up instead would keep the refusal from a caller who is still sending.
    body?.pipeTo(new WritableStream()).catch(() => {});
    if (error instanceof EverloopError) throw error;
    throw new EverloopError("INVALID_ARGUMENT", `The body did not arrive whole: ${messageOf(error)}. Send it again.`);
  }
}

/** An empty body counts as `{}`. @throws EverloopError `TOO_LARGE` or `INVALID_ARGUMENT` */
export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  const bytes = await readBytes(request, maxBytes);
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return text.trim() === "" ? {} : parseExact(text);
  } catch (error) {
    throw new EverloopError("INVALID_ARGUMENT", `The body is not JSON in UTF-8: ${messageOf(error)}.`);
  }
}
