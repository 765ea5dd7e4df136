// `setHistory`. A message that the new list has too is the same message still, with its turn and its time.
import { digestOf } from "../../conversation/ids.js";
import type { Message } from "../../conversation/message.js";
import { releaseBlobs } from "./blobs.js";
import {
  BEFORE_ALL,
  deleteMessages,
  findPackedMessage,
  insertMessages,
  messagesBetween,
  type PackedRecord,
} from "./messages.js";
import { type Packed, packContent, packedPartsOf } from "./packed-content.js";
import type { SessionTransaction } from "./session-transaction.js";
import { stepTable } from "./steps.js";
import { turnTable } from "./turns.js";

interface Stored extends Pick<PackedRecord, "position" | "turnId"> {
  /** Whether memory may have learned from it: it is neither a call nor a result. */
  isSpeech: boolean;
}

function identityOf(message: Packed<Message>): string {
  const parts = packedPartsOf(message.content ? packContent(message.content) : null).map((part) =>
    part.type === "blob" ? part.digest : part.type === "text" ? part.text : Object.values(part),
  );
  const calls = message.role === "assistant" ? (message.tool_calls ?? []) : [];
  return digestOf(
    message.role,
    message.role === "tool" ? message.tool_call_id : (message.name ?? null),
    JSON.stringify([parts, calls.map(({ id, function: call }) => [id, call.name, call.arguments])]),
  );
}

/** The shared start and end are paired first, so that "yes" is not taken for another "yes". */
function pair(stored: string[], given: string[]): (number | undefined)[] {
  const most = Math.min(stored.length, given.length);
  let [head, tail] = [0, 0];
  while (head < most && stored[head] === given[head]) head++;
  while (head + tail < most && stored.at(-1 - tail) === given.at(-1 - tail)) tail++;
  const free = new Map<string, number[]>();
  for (let index = stored.length - tail - 1; index >= head; index--) {
    const identity = stored[index] as string;
    free
      .set(identity, free.get(identity) ?? [])
      .get(identity)
      ?.push(index);
  }
  return given.map((identity, index) => {
    if (index < head) return index;
    return index >= given.length - tail ? index + stored.length - given.length : free.get(identity)?.pop();
  });
}

async function move(tx: SessionTransaction, { position: from, turnId }: Stored): Promise<void> {
  const { sessionId } = tx;
  const position = tx.reserve(1);
  await insertMessages(tx, [{ ...((await findPackedMessage(tx, from)) as PackedRecord), position }]);
  if (turnId === null) return;
  await stepTable.update(tx, { sessionId, turnId, messagePosition: from }, { messagePosition: position });
  const opened = await turnTable.update(
    tx,
    { sessionId, id: turnId, firstPosition: from },
    { firstPosition: position },
    "RETURNING id",
  );
  // A steer is a turn of its own, which only a scan can find.
  if (opened.length === 0 && (await findPackedMessage(tx, position))?.message.role === "user")
    await turnTable.update(tx, { sessionId, status: "joined", firstPosition: from }, { firstPosition: position });
}

/** Resolves to the turns that have lost something which the user or the assistant said. */
export async function replaceMessages(tx: SessionTransaction, messages: Packed<Message>[]): Promise<string[]> {
  const [stored, identities]: [Stored[], string[]] = [[], []];
  for await (const { position, turnId, message } of messagesBetween(
    (work) => work(tx),
    BEFORE_ALL,
    tx.session.nextPosition,
  )) {
    stored.push({ position, turnId, isSpeech: message.role !== "tool" && !("tool_calls" in message) });
    identities.push(identityOf(message));
  }
  const pairs = pair(identities, messages.map(identityOf));

  // Positions keep the order and have no room between them, so all that follows a new message moves to the end.
  const staying = new Set<number>();
  for (const [index, message] of messages.entries()) {
    const match = pairs[index];
    const same = match === undefined ? undefined : stored[match];
    if (!same) await insertMessages(tx, [{ position: tx.reserve(1), turnId: null, source: "edit", message }]);
    else if (staying.size === index && (match as number) > (pairs[index - 1] ?? -1)) staying.add(same.position);
    else await move(tx, same);
  }
  await deleteMessages(
    tx,
    stored.flatMap(({ position }) => (staying.has(position) ? [] : position)),
  );

  const paired = new Set(pairs);
  const removed = stored.filter((_message, index) => !paired.has(index));
  if (removed.length > 0) for (const kind of ["shown", "quoting"] as const) await releaseBlobs(tx, { kind });
  if (removed.length === stored.length) tx.update({ standing: null });
  return [...new Set(removed.flatMap(({ turnId, isSpeech }) => (isSpeech && turnId) || []))];
}
