import { type LedgerEntry, readLedger } from "../../prisma/crash-ledger.js";
import type { Database } from "../../prisma/database.js";
import { listEvents } from "../../prisma/store/events.js";
import { BEFORE_ALL, listMessages, type MessageRecord } from "../../prisma/store/messages.js";
import { readSession } from "../../prisma/store/scope.js";
import { findSession } from "../../prisma/store/sessions.js";
import { listSteps, type StepRecord } from "../../prisma/store/steps.js";
import { listTurns, type TurnRecord } from "../../prisma/store/turns.js";
import type { SessionEvent } from "../../workflows/protocol.js";
import type { ScriptedRequest } from "../model/request.js";
import type { Note } from "./notes.js";

const ALL = 1_000_000;

interface Stored {
  id: string;
  turns: TurnRecord[];
  steps: StepRecord[];
  messages: MessageRecord[];
  events: SessionEvent[];
  ledger: LedgerEntry[];
}

export interface SessionEvidence extends Stored {
  /** The ids of the messages whose `send` resolved, in that order. */
  accepted: string[];
  /** What a reader saw while it happened. */
  liveEvents: SessionEvent[];
}

/** All that the invariants are judged on. */
export interface Evidence {
  sessions: SessionEvidence[];
  /** From every worker, in the order in which they happened. */
  notes: Note[];
  /** The requests that the model rejected. */
  rejected: ScriptedRequest[];
}

export function readEvidence(db: Database, id: string): Promise<Stored | undefined> {
  return readSession(db, id, async (scope) => {
    if (!(await findSession(scope))) return undefined;
    const turns = await listTurns(scope, { after: 0, limit: ALL });
    const turnIds = turns.map((turn) => turn.id);
    return {
      id,
      turns,
      steps: await listSteps(scope, turnIds),
      messages: await listMessages(scope, { after: BEFORE_ALL, limit: ALL }),
      events: await listEvents(scope, { after: 0 }),
      ledger: await readLedger(db, id),
    };
  });
}
