// A change is kept as an instruction, so that it can be made again on what another call has written meanwhile.
import mime from "mime";
import { EverloopError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { decodeText, mayBeText, unicodeEncodingOf } from "../decode-text.js";
import { typeBySignature, UNKNOWN_TYPE } from "../files.js";
import { refuseIfTooLarge } from "../validate.js";

export interface FileEdit {
  /** Text that is in the file exactly once, unless `all` is set. */
  oldText: string;
  newText: string;
  all?: boolean;
}

export type FileChange =
  | { type: "write"; bytes: Buffer }
  | { type: "append"; text: string }
  | ({ type: "edit" } & FileEdit)
  | { type: "delete" };

export function fileNotFound(path: string): EverloopError {
  return new EverloopError("FILE_NOT_FOUND", `The workspace has no file "${path}". List its files to see their paths.`);
}

export function mediaTypeOfFile(path: string, bytes: Buffer): string {
  const named = mime.getType(path);
  const type = typeBySignature(bytes);
  if (type || !mayBeText(bytes)) return type ?? named ?? UNKNOWN_TYPE;
  // By its name alone, TypeScript is a video.
  return named && !/^(audio|video)\//.test(named) ? named : "text/plain";
}

/** UTF-8 keeps its byte order mark, so that an edit changes nothing but what it names. */
function textIn(path: string, bytes: Buffer): string {
  const encoding = unicodeEncodingOf(bytes);
  if (encoding === "utf-8") return bytes.toString();
  // This runs under the session's lock, where finding the encoding of a large file would take too long.
  const isDecodable = encoding || (mayBeText(bytes) && bytes.length <= LIMITS.legacyEditBytes);
  if (isDecodable && !typeBySignature(bytes)) return decodeText(bytes);
  throw new EverloopError("INVALID_ARGUMENT", `"${path}" is not UTF-8 text, so it cannot be edited. Write it whole.`);
}

function edited(path: string, text: string, { oldText, newText, all }: FileEdit): string {
  // A model writes a line break as \n, whatever the file has.
  const isCrlf = text.includes("\r\n") && !/(?<!\r)\n/.test(text);
  const [from, to] = [oldText, newText].map((one) => (isCrlf ? one.replace(/\r?\n/g, "\r\n") : one)) as [
    string,
    string,
  ];
  let places = 0;
  for (let at = text.indexOf(from); at >= 0; at = text.indexOf(from, at + from.length)) places++;
  if (places === 0 || (places > 1 && !all)) {
    const remedy = places === 0 ? "Read the file, and copy the text exactly" : "Add text around it, or set all";
    throw new EverloopError("FILE_CONFLICT", `oldText is in "${path}" ${places} times, so nothing changed. ${remedy}.`);
  }
  refuseIfTooLarge(text.length + places * (to.length - from.length), `The file "${path}"`);
  return text.replaceAll(from, () => to);
}

function afterChange(path: string, bytes: Buffer | undefined, change: FileChange): Buffer | undefined {
  switch (change.type) {
    case "write":
      return change.bytes;
    case "delete":
      return undefined;
    case "append":
      return Buffer.from((bytes ? textIn(path, bytes) : "") + change.text);
    case "edit":
      if (!bytes) throw fileNotFound(path);
      return Buffer.from(edited(path, textIn(path, bytes), change));
  }
}

/** The file's bytes after the changes, or `undefined` if there is no file then. `read` is called only if need be. */
export async function afterChanges(
  path: string,
  changes: FileChange[],
  read: () => Promise<Buffer | undefined>,
): Promise<Buffer | undefined> {
  const fresh = changes.findLastIndex(({ type }) => type === "write" || type === "delete");
  let bytes = fresh < 0 ? await read() : undefined;
  for (const change of changes.slice(Math.max(fresh, 0))) {
    bytes = afterChange(path, bytes, change);
    refuseIfTooLarge(bytes?.length ?? 0, `The file "${path}"`);
  }
  return bytes;
}
