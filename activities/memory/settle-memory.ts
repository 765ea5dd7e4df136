import { memoryTargetOf } from "../../assistant/memory-options.js";
import { addUsage } from "../../conversation/usage.js";
import { readSession } from "../../prisma/store/scope.js";
import { writeSession } from "../../prisma/store/session-transaction.js";
import { findSession, readEnv } from "../../prisma/store/sessions.js";
import type { SessionKey } from "../../protocol/decisions.js";
import { hasCode } from "../../protocol/errors.js";
import type { Runtime } from "../step/runtime.js";
import { passOnForAssistant } from "../step/turn-scope.js";
import { makeTitle } from "./make-title.js";
import { SideCalls } from "./side-calls.js";
import { settleOwedMemory } from "./update-memory.js";

/** Works off the memory updates that are owed for a user. Only a stopping worker interrupts it; a rollover does not. */
export async function settleMemory(runtime: Runtime, userId: string): Promise<void> {
  const { db } = runtime;
  // Those of the turn that is being settled. Turns are settled one after another.
  let calls: SideCalls | undefined;
  const release = async (): Promise<void> => calls?.[Symbol.asyncDispose]();
  await settleOwedMemory({
    db,
    service: runtime.memory,
    userId,
    signal: runtime.stopped,
    async configFor(sessionId) {
      const session = await readSession(db, sessionId, findSession);
      if (!session) return undefined;
      const name = session.assistant;
      const assistant = runtime.assistants.get(name);
      if (!assistant) {
        await passOnForAssistant(runtime, name);
      }
      if (!assistant?.memory) return undefined;
      await release();
      const own = new SideCalls(
        runtime,
        session,
        assistant,
        "memory",
        memoryTargetOf(assistant.targets[0], assistant.memory),
      );
      calls = own;
      return {
        target: assistant.targets[0],
        options: assistant.memory,
        timeZone: (await readSession(db, sessionId, readEnv)).timeZone,
        generate: (request) => own.generate(request),
      };
    },
    async report(sessionId, turnId, event, write) {
      try {
        await writeSession(db, { sessionId }, async (tx) => {
          await write(tx.queries);
          tx.update({ memoryUsage: addUsage(tx.session.memoryUsage, event.usage) });
          await calls?.settle(tx, event.usage);
          tx.emit(turnId, event);
        });
      } catch (error) {
        if (!hasCode(error, "SESSION_ERASED")) throw error;
      }
    },
  }).finally(release);
}

export async function updateMemory(runtime: Runtime, { sessionId }: SessionKey): Promise<void> {
  const session = await readSession(runtime.db, sessionId, findSession);
  if (!session) return;
  if (session.titleOwed) await makeTitle(runtime, session);
  runtime.usersOwedMemoryUpdate.delete(session.userId);
  await settleMemory(runtime, session.userId);
}
