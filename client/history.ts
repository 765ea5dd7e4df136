import { callsOf, type Message, withoutReplay } from "../conversation/message.js";
import { BEFORE_ALL, listMessages, type MessageRecord, messagesBetween } from "../prisma/store/messages.js";
import type { Page } from "../prisma/store/page.js";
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

/** The transcript as of one moment. */
export async function readTranscript(session: SessionLink): Promise<MessageRecord[]> {
  for (;;) {
    const { edition, nextPosition } = await session.read(async (_scope, record) => record);
    const records: MessageRecord[] = [];
    const pages = messagesBetween(
      (page) => session.read((scope) => listMessages(scope, page)),
      BEFORE_ALL,
      nextPosition,
    );
    for await (const record of pages) records.push(record);
    if (await session.read(async (_scope, record) => record.edition === edition)) return withoutOpenStep(records);
  }
}
