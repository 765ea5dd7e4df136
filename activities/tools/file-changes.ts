// `ctx.files`. A call sees its own changes at once, and everyone else once its result or a checkpoint is stored.
import { ToolError } from "../../assistant/define-tool.js";
import { afterChanges, type FileChange, mediaTypeOfFile } from "../../conversation/workspace/changes.js";
import { type FileInfo, type FileStore, type Files, filesIn } from "../../conversation/workspace/files.js";
import type { Scope } from "../../prisma/store/scope.js";
import type { SessionTransaction } from "../../prisma/store/session-transaction.js";
import { TASK } from "../../prisma/store/turns.js";
import { changeFiles, listFiles, readFile } from "../../prisma/store/workspace.js";
import { EverloopError, hasCode } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { TurnScope } from "../step/turn-scope.js";
import type { Checkpoints } from "./checkpoints.js";
import { CarriedError } from "./user-sql.js";

/** A retry would fail in the same way, so the model is told at once. */
function isCallsFault(error: unknown): error is EverloopError {
  return hasCode(error, "INVALID_ARGUMENT", "TOO_LARGE", "FILE_NOT_FOUND", "FILE_CONFLICT");
}

function sizeOf(change: FileChange): number {
  if (change.type === "write") return change.bytes.length;
  return change.type === "delete" ? 0 : Buffer.byteLength(change.type === "append" ? change.text : change.newText);
}

type Changes = Map<string, FileChange[]>;

/** The turn at the top that the work is done for, however long ago it ended. Talk with a delegate after its task has none. */
function originOf({ parent, turn }: TurnScope): string | undefined {
  if (!parent) return turn.id;
  return turn.id === TASK ? originOf(parent) : undefined;
}

/** The changes are made on the files as they are under the lock, so calls that run together lose none of each other's. */
async function store(tx: SessionTransaction, scope: TurnScope, changes: Changes): Promise<void> {
  if (changes.size === 0) return;
  await tx.inRoot((root) =>
    changeFiles(root, changes, originOf(scope)).catch((error: unknown) => {
      if (!isCallsFault(error)) throw error;
      throw new CarriedError(new ToolError(`The tool ran, but nothing of it was stored. ${error.message}`));
    }),
  );
}

export class FileChanges implements FileStore {
  readonly files: Files = filesIn(this, (error) =>
    isCallsFault(error) ? Object.assign(new ToolError(error.message), { code: error.code }) : error,
  );
  private changes: Changes = new Map();
  private used = { changes: 0, bytes: 0 };

  constructor(
    private readonly scope: TurnScope,
    private readonly checkpoints: Checkpoints,
  ) {}

  async list(only?: string): Promise<FileInfo[]> {
    const stored = await this.readRoot((root) => listFiles(root, only));
    const changed = [...this.changes.keys()].filter((path) => only === undefined || path === only);
    const files = new Map(stored.map((file) => [file.path, file]));
    const updatedAt = new Date().toISOString();
    for (const path of changed) {
      const bytes = await this.read(path);
      if (bytes) files.set(path, { path, size: bytes.length, mediaType: mediaTypeOfFile(path, bytes), updatedAt });
      else files.delete(path);
    }
    return [...files.values()];
  }

  async read(path: string): Promise<Buffer | undefined> {
    const { changes } = this;
    const stored = (): Promise<Buffer | undefined> => this.readRoot((root) => readFile(root, path));
    const bytes = afterChanges(path, [...(changes.get(path) ?? [])], stored);
    await bytes.catch(() => {});
    // A checkpoint has taken the changes meanwhile, so what was read may have had them already.
    return changes === this.changes ? bytes : this.read(path);
  }

  async change(path: string, change: FileChange): Promise<void> {
    this.used.bytes += sizeOf(change);
    if (++this.used.changes > LIMITS.callWrites || this.used.bytes > LIMITS.callFileBytes) {
      const limit = `${LIMITS.callWrites} changes to files, of ${LIMITS.callFileBytes / 2 ** 20} MB in all`;
      throw new EverloopError("TOO_LARGE", `One call can make at most ${limit}. Do the work in several calls.`);
    }
    // Noted before anything is awaited, so that changes keep the order in which they were asked for.
    const ofFile = this.changes.get(path) ?? [];
    this.changes.set(path, ofFile);
    const last = ofFile.at(-1);
    // Joined, since each would copy the whole file under the lock.
    if (last?.type === "append" && change.type === "append")
      ofFile.splice(-1, 1, { ...last, text: last.text + change.text });
    else ofFile.push(change);
    if (change.type !== "edit") return;
    await this.read(path).catch((error: unknown) => {
      ofFile.splice(ofFile.indexOf(change), 1);
      throw error;
    });
  }

  apply(tx: SessionTransaction): Promise<void> {
    return store(tx, this.scope, this.changes);
  }

  /** Hands the changes so far to a checkpoint. */
  take(): FileChanges["apply"] {
    const taken = this.changes;
    [this.changes, this.used] = [new Map(), { changes: 0, bytes: 0 }];
    return (tx) => store(tx, this.scope, taken);
  }

  private async readRoot<T>(work: (root: Scope) => Promise<T>): Promise<T> {
    await this.checkpoints.saved();
    return this.scope.read((reader) => work({ ...reader, sessionId: this.scope.rootId }));
  }
}
