// A session's finished conversation, read out or written in a piece at a time: for export, import and fork.

import { setImmediate as nextTick } from "node:timers/promises";
import { cleanJson } from "../conversation/text.js";
import { idSchema, validate } from "../conversation/validate.js";
import type { Database } from "../prisma/database.js";
import type { SessionRecord } from "../prisma/records.js";
import { readBlob } from "../prisma/store/blobs.js";
import { changeTable, readEarlier } from "../prisma/store/changes.js";
import { adoptDraft, discardDraft, startDraft, touchDraft } from "../prisma/store/drafts.js";
import { type FileVersion, insertVersion, listVersions } from "../prisma/store/file-versions.js";
import {
  BEFORE_ALL,
  findLastPosition,
  insertMessages,
  messagesBetween,
  unpackRecord,
} from "../prisma/store/messages.js";
import { packContent } from "../prisma/store/packed-content.js";
import type { Page } from "../prisma/store/page.js";
import { type Cut, type Past, readPast } from "../prisma/store/past.js";
import { BLANK_TURN } from "../prisma/store/queue.js";
import { readSession, type Scope } from "../prisma/store/scope.js";
import { findSession, insertSession, type NewSession, writeEnv } from "../prisma/store/sessions.js";
import { insertSteps, listSteps, newStep } from "../prisma/store/steps.js";
import { findFirstOpenPosition, insertTurns, isOpen, listTurns, turnTable } from "../prisma/store/turns.js";
import { EverloopError } from "../protocol/errors.js";
import {
  type ArchiveItem,
  changeLine,
  FORMAT,
  type SessionLine,
  sessionLine,
  stepLine,
  toLine,
  turnLine,
} from "./archive-format.js";
import { requireHost, type SessionLink } from "./session-link.js";

const ROWS_AT_ONCE = 500;
const BYTES_AT_ONCE = 8 * 2 ** 20;

async function positionAfter(scope: Scope, turnId: string): Promise<number> {
  const turn = await requireHost(scope, turnId);
  const last = isOpen(turn) ? undefined : await findLastPosition(scope, turn.id);
  if (last !== undefined) return last + 1;
  throw new EverloopError(
    "TURN_NOT_FOUND",
    `The turn "${turnId}" has not ended, or is not in the history. Name one that is.`,
  );
}

function changedMeanwhile(): EverloopError {
  return new EverloopError("SESSION_CONFLICT", "The session's past changed while it was being copied. Try again.");
}

/** Leaves out the running turn, and all after `afterTurn`. */
export async function findCut(
  scope: Scope,
  { nextPosition }: SessionRecord,
  afterTurn: string | undefined,
): Promise<Cut> {
  const chosen = afterTurn === undefined ? Infinity : await positionAfter(scope, afterTurn);
  const end = Math.min(nextPosition, (await findFirstOpenPosition(scope)) ?? Infinity, chosen);
  const where = { sessionId: scope.sessionId, takenBack: null, firstPosition: { above: end - 1 } };
  const later = await turnTable.pick(scope, ["id"], where);
  return { end, turnIds: new Set(later.map(({ id }) => id)), handoversFrom: chosen };
}

/** Reminders are not copied, so neither is what happened to them. */
async function* readChanges(link: SessionLink, { keptChanges }: Past): AsyncGenerator<ArchiveItem> {
  for (const { earlierOf, ...change } of keptChanges.filter(({ kind }) => kind !== "reminder")) {
    const earlier = await link.read((scope) => readEarlier(scope, change, earlierOf));
    yield changeLine.parse({ ...change, type: "change", earlier: earlier === null ? undefined : JSON.parse(earlier) });
  }
}

async function* readFiles(link: SessionLink, turnIds: Set<string>): AsyncGenerator<ArchiveItem> {
  let after: FileVersion | undefined;
  do {
    const page = await link.read((scope) => listVersions(scope, after, ROWS_AT_ONCE));
    for (const file of page) if (file.turnId === null || turnIds.has(file.turnId)) yield { type: "file", ...file };
    after = page.at(-1);
  } while (after);
}

/** With their steps, and the workspace as they left it. */
async function* readTurns(link: SessionLink, end: number): AsyncGenerator<ArchiveItem> {
  const ids: string[] = [];
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: Page = { after, limit: ROWS_AT_ONCE, maxBytes: BYTES_AT_ONCE };
    const turns = await link.read((scope) => listTurns(scope, page));
    for (const turn of turns.filter(
      ({ firstPosition, takenBack }) => takenBack === null && (firstPosition ?? end) < end,
    )) {
      if (isOpen(turn)) throw changedMeanwhile();
      ids.push(turn.id);
      yield turnLine.parse({ ...turn, type: "turn" });
    }
    after = turns.at(-1)?.sequence;
  }
  yield* readFiles(link, new Set(ids));
  while (ids.length > 0) {
    const batch = ids.splice(0, ROWS_AT_ONCE);
    for (const step of await link.read((scope) => listSteps(scope, batch))) {
      yield stepLine.parse({ ...step, type: "step", position: step.callIndex });
    }
  }
}

/**
 * Everything before the running turn, or up to and including `afterTurn`. Blobs are not read.
 * @throws EverloopError `SESSION_CONFLICT` when the history is edited, or a turn in it retried, before the end.
 */
export async function* readArchive(link: SessionLink, afterTurn?: string): AsyncGenerator<ArchiveItem> {
  const { session, end, past } = await link.read(async (scope, session) => {
    const cut = await findCut(scope, session, afterTurn);
    return { session, end: cut.end, past: await readPast(scope, session, cut) };
  });
  const standing = session.standing?.filter(({ position }) => position <= end);
  yield sessionLine.parse({ ...session, ...past.fields, env: past.env, standing, type: "session", format: FORMAT });
  for await (const record of messagesBetween((work) => link.read(work), BEFORE_ALL, end)) {
    yield { type: "message", ...record };
  }
  yield* readTurns(link, end);
  yield* readChanges(link, past);
  if (await link.read(async (_scope, now) => now.edition !== session.edition)) throw changedMeanwhile();
}

async function unpackItem(link: SessionLink, item: ArchiveItem): Promise<ArchiveItem> {
  if (item.type === "message") return { ...item, ...(await link.read((scope) => unpackRecord(scope, item))) };
  if (item.type !== "file" || !item.digest) return item;
  const blob = { digest: item.digest, size: item.size };
  return { ...item, bytes: await link.read((scope) => readBlob(scope, blob)) };
}

/** The lines of an export. Each message has its images, files and text whole. */
export async function* exportLines(link: SessionLink, afterTurn?: string): AsyncGenerator<string> {
  for await (const item of readArchive(link, afterTurn)) yield toLine(await unpackItem(link, item));
  yield JSON.stringify({ type: "end" });
}

function idTaken(id: string): EverloopError {
  return new EverloopError(
    "SESSION_CONFLICT",
    `The session "${id}" already exists. Choose another id, or erase it first.`,
  );
}

/** Writes a session's rows in batches. Nobody sees any of them until `finish`. */
class ArchiveWriter {
  private batch: ArchiveItem[] = [];
  private batchBytes = 0;
  private draftId: string | undefined;
  private readonly derived = { cursor: 0, nextPosition: 0, lastTurnId: null as string | null };

  constructor(
    private readonly db: Database,
    private readonly id: string,
    private readonly from: string | undefined,
  ) {}

  async add(item: ArchiveItem): Promise<void> {
    const { derived } = this;
    // Past every position that a turn or a step names, also those of messages that an edit removed.
    const pass = (position: number): void => {
      derived.nextPosition = Math.max(derived.nextPosition, position + 1);
    };
    this.batchBytes += item.type === "file" ? (item.bytes?.length ?? 0) : JSON.stringify(item).length;
    if (item.type === "message") {
      pass(item.position);
      const { content } = item.message;
      item.message = { ...item.message, content: content && packContent(content) };
    } else if (item.type === "turn") {
      pass(item.firstPosition);
      derived.cursor = Math.max(derived.cursor, item.sequence);
      if (item.status !== "joined") derived.lastTurnId = item.id;
    } else if (item.type === "step") {
      pass(item.messagePosition ?? 0);
    }
    if (this.batch.push(item) >= ROWS_AT_ONCE || this.batchBytes >= BYTES_AT_ONCE) await this.flush();
  }

  finish(
    { type: _type, format: _format, env, ...fields }: SessionLine,
    changes: Partial<NewSession>,
  ): Promise<SessionRecord> {
    return this.write(this.id, async (tx) => {
      const created = await insertSession(tx, { ...fields, ...changes, ...this.derived, id: this.id });
      if (!created) throw idTaken(this.id);
      await writeEnv(tx, env);
      if (this.draftId) await adoptDraft(tx, this.draftId);
      await this.insertBatch(tx);
      return created;
    });
  }

  async abandon(): Promise<void> {
    // The error that led here is the one to report, and a draft that stays is removed later.
    if (this.draftId) await discardDraft(this.db, this.draftId).catch(() => {});
  }

  private async flush(): Promise<void> {
    if (!this.draftId) {
      if (await readSession(this.db, this.id, findSession)) throw idTaken(this.id);
      this.draftId = await startDraft(this.db);
    }
    await this.write(this.draftId, (tx) => this.insertBatch(tx));
    [this.batch, this.batchBytes] = [[], 0];
    // SQLite never waits, so nothing else in this process would run until the end.
    await nextTick();
  }

  private write<T>(sessionId: string, work: (tx: Scope) => Promise<T>): Promise<T> {
    return this.db.write(async (queries) => {
      const tx = { queries, dialect: this.db.dialect, sessionId };
      if (this.draftId) await touchDraft(tx, this.draftId, this.db.now());
      return work(tx);
    });
  }

  private async insertBatch(tx: Scope): Promise<void> {
    const { sessionId } = tx;
    const messages = this.batch.filter((item) => item.type === "message").map(({ type: _type, ...row }) => row);
    const turns = this.batch.filter((item) => item.type === "turn");
    const steps = this.batch.filter((item) => item.type === "step");
    const changes = this.batch.filter((item) => item.type === "change");
    await insertMessages(tx, messages, this.from);
    await changeTable.insert(
      tx,
      changes.map(({ type: _type, earlier, ...row }) => ({
        ...row,
        sessionId,
        earlier: earlier === undefined ? null : cleanJson(earlier),
      })),
    );
    for (const item of this.batch) if (item.type === "file") await insertVersion(tx, item, this.from);
    await insertTurns(
      tx,
      turns.map(({ type: _type, ...row }) => ({ ...BLANK_TURN, ...row, sessionId, kind: "message" })),
    );
    await insertSteps(
      tx,
      steps.map(({ type: _type, position, ...row }) => newStep({ ...row, sessionId, callIndex: position })),
    );
  }
}

/**
 * Creates a session, all or nothing. `changes` replace fields of the first item, which is the session's. `from` is the
 * session that the items are being read from, whose blobs the new one then shares.
 * @throws EverloopError `SESSION_CONFLICT` when the id is taken.
 */
export async function writeArchive(
  db: Database,
  items: AsyncGenerator<ArchiveItem>,
  changes: Partial<NewSession>,
  from?: string,
): Promise<SessionRecord> {
  let writer: ArchiveWriter | undefined;
  try {
    const session = (await items.next()).value as SessionLine;
    const { id } = { ...session, ...changes };
    writer = new ArchiveWriter(db, validate(idSchema, id, "INVALID_SESSION_ID", "The session id"), from);
    for await (const item of items) {
      await writer.add(item.type === "turn" ? { ...item, copiedFrom: item.copiedFrom ?? session.id } : item);
    }
    return await writer.finish(session, changes);
  } catch (error) {
    await writer?.abandon();
    await items.return(undefined);
    throw error;
  }
}
