// The one place where a user's bytes become text.
import { isUtf8 } from "node:buffer";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

const TAB = 9;
// What editors and spreadsheets save today. Each rarer one would only add wrong guesses.
const ENCODINGS = [
  ...["ascii", "utf-8", "utf-16", "utf-16-le", "gb18030", "big5hkscs", "cp932", "euc-jis-2004", "cp949", "cp874"],
  ...["koi8-r", "koi8-u", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"],
];

/** A whole file, in Unicode or a legacy encoding. The detector is large and slow, so a worker calls this in a thread. */
export async function decodeText(bytes: Uint8Array): Promise<string> {
  const [{ chardet }, { default: iconv }] = await Promise.all([import("jschardet"), import("iconv-lite")]);
  const { encoding } = chardet.detect(bytes, { includeEncodings: ENCODINGS, maxBytes: bytes.length || 1 });
  return iconv.decode(bytes, encoding ?? "utf-8");
}

/**
 * A stream of any length, in UTF-8 or UTF-16. Its start could not show a legacy encoding, so none is guessed.
 * @throws TypeError at bytes that are neither
 */
export async function* decodeUnicode(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const bytes of chunks) {
    decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true });
    yield decoder.decode(bytes, { stream: true });
  }
  yield decoder?.decode() ?? "";
}

/** For bytes that may be anything. A wrong guess would change them, so only UTF-8 counts, and the rest stays a file. */
export function isPlainText(bytes: Uint8Array): boolean {
  return isUtf8(bytes) && !bytes.some((byte) => byte < TAB);
}

export function decodeIfText(bytes: Uint8Array): string | undefined {
  return isPlainText(bytes) ? new TextDecoder().decode(bytes) : undefined;
}
