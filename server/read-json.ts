// Hono's bodyLimit copies the request, which fails on Node unless the global Request is replaced.
import { parseExact } from "../conversation/exact-json.js";
import { EverloopError, messageOf } from "../protocol/errors.js";

function tooLarge(maxBytes: number): EverloopError {
  return new EverloopError("TOO_LARGE", `The body is over ${maxBytes} bytes. Send less, or an image by its URL.`);
}

async function readText(body: ReadableStream<Uint8Array>, maxBytes: number): Promise<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [text, bytes] = ["", 0];
  try {
    for await (const chunk of body.values({ preventCancel: true })) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw tooLarge(maxBytes);
      text += decoder.decode(chunk, { stream: true });
    }
    return text + decoder.decode();
  } catch (error) {
    // The rest is thrown away. Hanging up instead would keep the refusal from a caller who is still sending.
    body.pipeTo(new WritableStream()).catch(() => {});
    throw error;
  }
}

/** An empty body counts as `{}`. @throws EverloopError `TOO_LARGE` or `INVALID_ARGUMENT` */
export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  if (Number(request.headers.get("content-length")) > maxBytes) throw tooLarge(maxBytes);
  try {
    const text = request.body ? await readText(request.body, maxBytes) : "";
    return text.trim() === "" ? {} : parseExact(text);
  } catch (error) {
    if (error instanceof EverloopError) throw error;
    throw new EverloopError("INVALID_ARGUMENT", `The body is not JSON in UTF-8: ${messageOf(error)}.`);
  }
}
