import { EverloopError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { preview } from "../text.js";

/** The read-only folder in which the files of a session's messages appear. */
export const ATTACHMENTS = "attachments";

function refuse(given: unknown, fault: string): EverloopError {
  const shown = typeof given === "string" ? JSON.stringify(preview(given, 100)) : String(given);
  return new EverloopError("INVALID_ARGUMENT", `The path ${shown} ${fault}. Use one such as "notes/plan.md".`);
}

/** One spelling for each place, so that "/a.md", "./a.md" and "a.md" are one file. The top folder is "". */
export function toFolder(given: string): string {
  if (typeof given !== "string") throw refuse(given, "is not text");
  const normal = given.normalize();
  if (Buffer.byteLength(normal) > LIMITS.pathBytes) throw refuse(given, `is longer than ${LIMITS.pathBytes} bytes`);
  const names = normal.split(/[/\\]/).map((name) => name.trim());
  if (names.includes("..")) throw refuse(given, 'has ".." in it');
  const path = names.filter((name) => name !== "" && name !== ".").join("/");
  if (/\p{Cc}/u.test(path) || !path.isWellFormed()) throw refuse(given, "has a control character in it");
  return path;
}

export function toPath(given: string): string {
  const path = toFolder(given);
  if (path === "" || /[/\\]\s*$/.test(given)) throw refuse(given, "names no file");
  return path;
}

export function isWithin(folder: string, path: string): boolean {
  return folder === "" || `${path}/`.startsWith(`${folder}/`);
}

export function toWritablePath(given: string): string {
  const path = toPath(given);
  if (isWithin(ATTACHMENTS, path)) throw refuse(given, `is in ${ATTACHMENTS}/, which is read-only`);
  return path;
}
