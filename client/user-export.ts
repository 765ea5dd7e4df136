// Everything about one user as JSON Lines, read a piece at a time.

import { withoutReplay } from "../conversation/message.js";
import type { MemoryEntry } from "../memory/index.js";
import type { SessionRecord } from "../prisma/records.js";
import { findMessageFor, listFormerPlaces } from "../prisma/store/former-messages.js";
import { unpackRecord } from "../prisma/store/messages.js";
import { sessionTable } from "../prisma/store/sessions.js";
import { isOpen, listTurns, type TurnRecord } from "../prisma/store/turns.js";
import { listRevisedMemories, listTasksOf } from "../prisma/store/user-data.js";
import { callIdOf, waitTable } from "../prisma/store/waits.js";
import { exportLines } from "./archive.js";
import type { Link } from "./link.js";
import { listSchedules } from "./schedules.js";
import { SessionLink } from "./session-link.js";
import { describeSteps, describeTurn } from "./turn-info.js";
import { reportUsage } from "./usage-report.js";

const PAGE_SIZE = 100;

function line(type: string, fields: object): string {
  return JSON.stringify({ type, ...fields });
}

async function* paged<Item>(read: (last: Item | undefined) => Promise<Item[]>): AsyncGenerator<Item> {
  for (let page = await read(undefined); page.length > 0; page = await read(page.at(-1))) yield* page;
}

async function* turnLines(session: SessionLink, turn: TurnRecord): AsyncGenerator<string> {
  const { sessionId } = session.key;
  const type = turn.takenBack === null ? "unanswered" : "takenBack";
  yield line(type, { sessionId, ...(await session.read((scope) => describeTurn(scope, turn))) });
  let offset = 0;
  for await (const step of paged(() => session.read((scope) => describeSteps(scope, turn, offset)))) {
    offset++;
    yield line(`${type}.step`, { sessionId, turnId: turn.id, ...step });
  }
}

/** With those that belong to no message's steps: a person's replies, what was added, and what a loop said. */
async function* formerLines(session: SessionLink): AsyncGenerator<string> {
  const { sessionId } = session.key;
  for (const { takenBack, position } of await session.read(listFormerPlaces)) {
    const record = await session.read(async (scope) => {
      const packed = await findMessageFor(scope, { takenBack }, position);
      return packed && unpackRecord(scope, packed);
    });
    if (!record) continue;
    const { turnId, source, createdAt, message } = record;
    yield line("takenBack.message", { sessionId, turnId, source, createdAt, message: withoutReplay(message) });
  }
}

/** What a session's own export leaves out follows its last line. */
async function* sessionLines(link: Link, record: SessionRecord): AsyncGenerator<string> {
  const session = new SessionLink(link, record);
  const { id: sessionId, parentId } = record;
  if (parentId !== null) yield line("delegate", { sessionId, parentId });
  yield* exportLines(session);
  const turns = paged<TurnRecord>((last) =>
    session.read((scope) => listTurns(scope, { after: last?.sequence ?? 0, limit: PAGE_SIZE })),
  );
  for await (const turn of turns) {
    const isInHistory = turn.firstPosition !== null && !isOpen(turn) && turn.takenBack === null;
    if (turn.kind === "message" && !isInHistory) yield* turnLines(session, turn);
  }
  yield* formerLines(session);
  for (const wait of await session.read((scope) => waitTable.select(scope, { sessionId }, "ORDER BY created_at, id"))) {
    const { kind, tool, input, status, reason, answer, settledBy: by, createdAt, settledAt } = wait;
    yield line(kind === "approval" ? "approval" : "call", {
      sessionId,
      id: callIdOf(wait),
      tool,
      input,
      status,
      reason,
      answer,
      by,
      createdAt,
      settledAt,
    });
  }
}

async function* memoryLines(link: Link, userId: string): AsyncGenerator<string> {
  const memory = link.memory.forUser(userId);
  for await (const entry of paged<MemoryEntry>((last) => memory.list({ limit: PAGE_SIZE, after: last?.id })))
    yield line("memory", entry);
  for (const id of await listRevisedMemories(link.db, userId)) {
    for (const version of await memory.history(id)) {
      if (version.status !== "current") yield line("memory.version", { id, ...version });
    }
  }
}

export async function* exportUser(link: Link, userId: string): AsyncGenerator<string> {
  const { db } = link;
  yield line("user", { format: 1, id: userId, exportedAt: db.now() });
  const sessions = paged<SessionRecord>((last) =>
    db.read((queries) =>
      sessionTable.select({ queries }, { userId, id: { above: last?.id } }, `ORDER BY id LIMIT ${PAGE_SIZE}`),
    ),
  );
  for await (const record of sessions) yield* sessionLines(link, record);
  yield* memoryLines(link, userId);
  for (const task of await listTasksOf(db, userId)) yield line("task", task);
  for (const schedule of await listSchedules(link, { userId })) yield line("schedule", schedule);
  for (const row of await reportUsage(db, { userId, by: ["day", "tenant", "assistant", "model", "purpose"] }))
    yield line("usage", row);
  yield line("user.end", {});
}
