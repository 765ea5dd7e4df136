// The one place where a user's bytes become text.
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

const TAB = 9;
// What editors and spreadsheets save today. Each rarer one would only add wrong guesses.
const ENCODINGS = [
  ...["ascii", "utf-8", "utf-16", "utf-16-le", "gb18030", "big5hkscs", "cp932", "euc-jis-2004", "cp949", "cp874"],
  ...["koi8-r", "koi8-u", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"],
];

const require = createRequire(import.meta.url);
const SAMPLE_BYTES = 8000;

/** For a file that someone has asked to read as text. As git decides it, but a byte order mark makes UTF-16 text too. */
export function mayBeText(bytes: Uint8Array): boolean {
  return getBOMEncoding(bytes) !== null || !bytes.subarray(0, SAMPLE_BYTES).includes(0);
}

/** The encoding, where nothing has to be guessed. */
export function unicodeEncodingOf(bytes: Uint8Array): string | undefined {
  return isUtf8(bytes) && !bytes.includes(0) ? "utf-8" : getBOMEncoding(bytes)?.match(/utf-16.*/i)?.[0];
}

/** A whole file, in Unicode or a legacy encoding. The detector for those is large and slow: see `decodeFile`. */
export function decodeText(bytes: Uint8Array): string {
  const known = unicodeEncodingOf(bytes);
  if (known) return new TextDecoder(known).decode(bytes);
  const { chardet } = require("jschardet") as typeof import("jschardet");
  const iconv = require("iconv-lite") as typeof import("iconv-lite");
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
