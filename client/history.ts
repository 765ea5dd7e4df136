import { callsOf, type Message, withoutReplay } from "../conversation/message.js";
import {
  BEFORE_ALL,
  listMessages,
  type MessageRecord,
  measureMessages,
  messagesBetween,
  unpackRecord,
} from "../prisma/store/messages.js";
import type { Page } from "../prisma/store/page.js";
import { EverloopError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { SessionLink } from "./session-link.js";

/** A message with its place in the conversation. `turnId` is `null` for one that an edit put there. */
export interface HistoryEntry extends Pick<MessageRecord, "position" | "turnId" | "source"> {
  message: Message;
  /** ISO 8601. */
  createdAt: string;
}

export async function readHistoryPage(session: SessionLink, page: Page): Promise<HistoryEntry[]> {
  const records = await session.read((scope) => listMessages(scope, page));
  return records.map(({ position, turnId, source, message, createdAt }) => ({
    position,
    turnId,
    source,
    message: withoutReplay(message),
    createdAt: createdAt.toISOString(),
  }));
}

/** Without a step whose tools still run, so that the list is always valid to send or to set. */
function withoutOpenStep(records: MessageRecord[]): MessageRecord[] {
  const last = records.findLastIndex(({ message }) => message.role !== "tool");
  const calls = records[last] ? callsOf(records[last].message).length : 0;
  return records.length - last - 1 < calls ? records.slice(0, last) : records;
}

/** `how` completes "Read it in pages, with". */
export function refuseWholeRead(bytes: number, what: string, how: string): void {
  if (bytes <= LIMITS.wholeReadBytes) return;
  const [size, limit] = [bytes, LIMITS.wholeReadBytes].map((count) => Math.ceil(count / 2 ** 20));
  throw new EverloopError(
    "TOO_LARGE",
    `${what} is ${size} MB, and at most ${limit} MB is read at once. Read it in pages, with ${how}.`,
  );
}

/** The transcript as of one moment. @throws EverloopError `TOO_LARGE` */
export async function readTranscript(session: SessionLink): Promise<MessageRecord[]> {
  for (;;) {
    const { edition, nextPosition } = await session.read(async (_scope, record) => record);
    refuseWholeRead(
      await session.read((scope) => measureMessages(scope)),
      "The history",
      "historyPage({ before }), or use export()",
    );
    const isUnedited = (): Promise<boolean> => session.read(async (_scope, record) => record.edition === edition);
    const records: MessageRecord[] = [];
    try {
      await session.read(async (scope) => {
        records.length = 0;
        for await (const record of messagesBetween((work) => work(scope), BEFORE_ALL, nextPosition)) {
          records.push(await unpackRecord(scope, record));
        }
      });
    } catch (error) {
      // An edit takes the blobs of the messages that it replaces.
      if (await isUnedited()) throw error;
    }
    if (await isUnedited()) return withoutOpenStep(records);
  }
}
