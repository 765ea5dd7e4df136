import { z } from "zod";
import { EverloopError } from "../../protocol/errors.js";
import { mayBeText } from "../decode-text.js";
import { decodeFile } from "../documents.js";
import { refuseIfTooLarge, validate } from "../validate.js";
import { type FileChange, type FileEdit, fileNotFound } from "./changes.js";
import { isWithin, toFolder, toPath, toWritablePath } from "./paths.js";

export interface FileInfo {
  /** Such as "notes/plan.md". */
  path: string;
  /** In bytes. */
  size: number;
  mediaType: string;
  /** ISO 8601. */
  updatedAt: string;
}

/** A session's workspace, which its delegates and background calls share. */
export interface Files {
  /**
   * Every file in a folder and below it, in the order of their paths.
   * @example
   * for (const { path, size } of await session.files.list()) console.log(path, size);
   */
  list(folder?: string): Promise<FileInfo[]>;
  /** `undefined` when there is no such file. */
  info(path: string): Promise<FileInfo | undefined>;
  /** @throws EverloopError `FILE_NOT_FOUND` */
  read(path: string): Promise<Buffer>;
  /**
   * Like `read`, for text in any common encoding.
   * @example
   * console.log(await session.files.readText("report.md"));
   */
  readText(path: string): Promise<string>;
  /**
   * Creates or replaces a file. Folders need not be made.
   * @example
   * await session.files.write("data/sales.csv", "month,euros\nMay,1200\n");
   * @throws EverloopError `TOO_LARGE`
   */
  write(path: string, data: string | Uint8Array): Promise<void>;
  /** Adds to the end of a text file, or creates it. */
  append(path: string, text: string): Promise<void>;
  /** @throws EverloopError `FILE_NOT_FOUND`, or `FILE_CONFLICT` when `oldText` is missing or ambiguous. */
  edit(path: string, edit: FileEdit): Promise<void>;
  /** Does nothing when there is no such file. */
  delete(path: string): Promise<void>;
}

/** Where the files are. Paths are checked already. */
export interface FileStore {
  /** All files, or the one at `path`. */
  list(path?: string): Promise<FileInfo[]>;
  read(path: string): Promise<Buffer | undefined>;
  change(path: string, change: FileChange): Promise<void>;
}

const dataSchema = z.union([z.string(), z.instanceof(Uint8Array)], "Expected text or bytes");
const editSchema = z.strictObject({ oldText: z.string().min(1), newText: z.string(), all: z.boolean().optional() });

/** `explain` may turn each error into another. */
export function filesIn(store: FileStore, explain: (error: unknown) => unknown = (error) => error): Files {
  const explained =
    <Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      try {
        return await method(...args);
      } catch (error) {
        throw explain(error);
      }
    };
  const read = async (path: string): Promise<Buffer> => {
    const bytes = await store.read(toPath(path));
    if (!bytes) throw fileNotFound(path);
    return bytes;
  };
  const change = (path: string, wanted: FileChange): Promise<void> => store.change(toWritablePath(path), wanted);

  return {
    list: explained(async (given = "") => {
      const folder = toFolder(given);
      return (await store.list())
        .filter(({ path }) => isWithin(folder, path))
        .sort((a, b) => (a.path < b.path ? -1 : 1));
    }),
    info: explained(async (path) => (await store.list(toPath(path)))[0]),
    read: explained(read),
    readText: explained(async (path) => {
      const bytes = await read(path);
      if (mayBeText(bytes)) return decodeFile(bytes);
      throw new EverloopError("INVALID_ARGUMENT", `"${path}" is not text. Use read, which gives its bytes.`);
    }),
    write: explained((path, given) => {
      const data = validate(dataSchema, given, "INVALID_ARGUMENT", "The file's content");
      refuseIfTooLarge(Buffer.byteLength(data), `The file "${toPath(path)}"`);
      return change(path, { type: "write", bytes: Buffer.from(data) });
    }),
    append: explained((path, text) =>
      change(path, { type: "append", text: validate(z.string(), text, "INVALID_ARGUMENT", "The text to append") }),
    ),
    edit: explained((path, edit) =>
      change(path, { type: "edit", ...validate(editSchema, edit, "INVALID_ARGUMENT", "The edit") }),
    ),
    delete: explained((path) => change(path, { type: "delete" })),
  };
}
