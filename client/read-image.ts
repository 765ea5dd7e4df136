import { readFile, stat } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { refuseIfTooLarge } from "../conversation/validate.js";
import { EverloopError, messageOf } from "../protocol/errors.js";

/** By first bytes, since a file's name often lies. */
const SIGNATURES: Record<string, RegExp> = {
  png: /^89504e47/,
  jpeg: /^ffd8ff/,
  gif: /^47494638/,
  webp: /^52494646.{8}57454250/,
};

/** A URL as it is, or a local file as a data URL, so that the worker needs no access to the caller's disk. */
export async function toImageUrl(source: string): Promise<string> {
  if (/^(https?|data):/i.test(source)) return source;
  const refuse = (cause: string): EverloopError =>
    new EverloopError(
      "INVALID_MESSAGE",
      `The image cannot be sent: ${cause}. Give an http(s) URL, a data URL, or the path of a PNG, JPEG, GIF or WebP file.`,
    );
  let bytes: Buffer;
  try {
    const path = /^file:/i.test(source) ? fileURLToPath(source) : source;
    const file = await stat(path);
    if (!file.isFile()) throw refuse(`${path} is not a file`);
    refuseIfTooLarge(file.size, "The image");
    bytes = await readFile(path);
  } catch (error) {
    throw error instanceof EverloopError ? error : refuse(messageOf(error).slice(0, 300));
  }
  const type = Object.keys(SIGNATURES).find((name) => SIGNATURES[name]?.test(bytes.toString("hex", 0, 12)));
  if (!type) throw refuse(`${source} is not an image that models read`);
  return `data:image/${type};base64,${bytes.toString("base64")}`;
}
