import { z } from "zod";
import { randomId } from "../conversation/ids.js";
import { idSchema, refuseIfTooLarge, validate } from "../conversation/validate.js";
import { noteChange } from "../prisma/store/changes.js";
import { applyHandover, setPaused, updateHandover } from "../prisma/store/handover.js";
import { requestCancel } from "../prisma/store/queue.js";
import type { SessionTransaction } from "../prisma/store/session-transaction.js";
import { listOpenTurns, listTurnRefs } from "../prisma/store/turns.js";
import { listWorkers } from "../prisma/store/workers.js";
import { EverloopError } from "../protocol/errors.js";
import { deliverEdit } from "./deliver.js";
import type { SessionLink } from "./session-link.js";

export interface ActorOptions {
  /** Who does it, for the record. */
  by?: string;
}

const actorSchema = z.strictObject({ by: idSchema.optional() });
const replySchema = z.strictObject({
  text: z.string().regex(/\S/, "Expected some text"),
  by: idSchema.optional(),
  id: idSchema.optional(),
});

function refuseDelegate({ session }: SessionTransaction): void {
  if (session.parentId === null) return;
  throw new EverloopError("INVALID_ARGUMENT", `This session works for another. Use the session "${session.parentId}".`);
}

export async function handOff(session: SessionLink, assistant: string | { name: string }): Promise<void> {
  const given = typeof assistant === "object" ? assistant?.name : assistant;
  const next = validate(idSchema, given, "INVALID_ARGUMENT", "The assistant's name");
  const known = [...new Set((await listWorkers(session.link.db)).flatMap(({ assistants }) => Object.keys(assistants)))];
  // With no worker up, nobody can say which there are.
  if (known.length > 0 && !known.includes(next)) {
    throw new EverloopError(
      "UNKNOWN_ASSISTANT",
      `No worker has an assistant named "${next}". Use one of: ${known.join(", ")}.`,
    );
  }
  await session.write(async (tx) => {
    refuseDelegate(tx);
    await noteChange(tx, null, "assistant");
    updateHandover(tx, { next });
    // A worker may be opening a queued message already, with the assistant that it has read.
    if ((await listOpenTurns(tx)).every(({ edit }) => edit)) await applyHandover(tx);
  });
}

export async function pause(session: SessionLink, options: ActorOptions): Promise<void> {
  const { by } = validate(actorSchema, options, "INVALID_ARGUMENT", "An option of pause");
  const running = await session.write(async (tx) => {
    refuseDelegate(tx);
    const [turn] = setPaused(tx, true, by) ? await listTurnRefs(tx, "running") : [];
    // It could wait for days, and the person's reply behind it.
    if (turn) await requestCancel(tx, turn.id);
    return turn;
  });
  if (running) await session.workflow.signal("cancel", { turnId: running.id });
}

export async function resume(session: SessionLink, options: ActorOptions): Promise<void> {
  const { by } = validate(actorSchema, options, "INVALID_ARGUMENT", "An option of resume");
  await session.write(async (tx) => setPaused(tx, false, by));
}

/** Resolves to the id of the reply's turn. */
export function deliverReply(session: SessionLink, given: z.input<typeof replySchema>): Promise<string> {
  const { text, by, id = `reply-${randomId()}` } = validate(replySchema, given, "INVALID_MESSAGE", "The reply");
  refuseIfTooLarge(Buffer.byteLength(text), "The reply");
  return deliverEdit(session, id, { at: "end", messages: [{ role: "assistant", content: text }], reply: { by } });
}
