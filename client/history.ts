import { callsOf } from "../conversation/message.js";
import { BEFORE_ALL, listMessages, type MessageRecord, messagesBetween } from "../prisma/store/messages.js";
import type { SessionLink } from "./session-link.js";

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
