// A session as it was before some of its turns: the one source for rewind, fork, export and replay.
import type { Json } from "../../protocol/json.js";
import type { SessionRecord } from "../records.js";
import { type ChangeRecord, changeTable, readEarlier } from "./changes.js";
import type { Scope } from "./scope.js";
import { readEnv } from "./sessions.js";

/** What is left out. */
export interface Cut {
  /** The first position of the transcript that goes. */
  end: number;
  turnIds: ReadonlySet<string>;
  /** A hand-over between turns goes if the transcript was this long by then. */
  handoversFrom: number;
}

type Change = Omit<ChangeRecord, "earlier" | "sessionId">;

export interface Past {
  fields: Pick<SessionRecord, "summary" | "summarizedUpTo" | "loop" | "assistant" | "handover" | "title">;
  env: Record<string, Json>;
  /** The env keys that differ from today's. */
  changedKeys: string[];
  /** The reminders that only a turn which is left out has cancelled. */
  revivedReminders: Change[];
  /** `earlierOf` is the change whose `earlier` this one has once those that are left out are gone. */
  keptChanges: (Change & { earlierOf: number })[];
  droppedChanges: Change[];
}

function isDropped({ turnId, position }: Change, cut: Cut): boolean {
  return turnId === null ? position >= cut.handoversFrom : cut.turnIds.has(turnId);
}

/** A part goes back only if nothing that stays has changed it since: a background call can write after later turns. */
function sortChanges(changes: Change[], cut: Cut): Pick<Past, "keptChanges" | "droppedChanges"> & { undone: Change[] } {
  const firstDropped = new Map<string, Change>();
  const sorted: Pick<Past, "keptChanges" | "droppedChanges"> = { keptChanges: [], droppedChanges: [] };
  for (const change of changes) {
    const part = `${change.kind} ${change.name}`;
    const first = firstDropped.get(part) ?? change;
    if (isDropped(change, cut)) {
      firstDropped.set(part, first);
      sorted.droppedChanges.push(change);
    } else {
      firstDropped.delete(part);
      sorted.keptChanges.push({ ...change, earlierOf: first.number });
    }
  }
  return { ...sorted, undone: [...firstDropped.values()] };
}

export async function readPast(scope: Scope, session: SessionRecord, cut: Cut): Promise<Past> {
  const columns = ["kind", "name", "number", "turnId", "position"] as const;
  const changes = await changeTable.pick(scope, [...columns], { sessionId: scope.sessionId }, "ORDER BY number");
  const { undone, ...sorted } = sortChanges(changes, cut);

  const { summary, summarizedUpTo, loop, assistant, handover, title } = session;
  const fields: Past["fields"] = { summary, summarizedUpTo, loop, assistant, handover, title };
  const env = new Map(Object.entries(await readEnv(scope)));
  for (const change of undone.filter(({ kind }) => kind !== "reminder")) {
    const earlier = await readEarlier(scope, change, change.number);
    if (change.kind !== "env") Object.assign(fields, JSON.parse(earlier ?? "{}"));
    else if (earlier === null) env.delete(change.name);
    else env.set(change.name, JSON.parse(earlier));
  }
  // Whom a session may be handed to is its sender's word, and no turn's.
  if (fields.handover !== handover) fields.handover = { ...fields.handover, allowed: handover?.allowed };
  // Turns of 0.1.0 noted no changes, so all that can be done is to drop what they left.
  if ((fields.summarizedUpTo ?? -Infinity) >= cut.end) Object.assign(fields, { summary: null, summarizedUpTo: null });
  if (fields.loop && cut.turnIds.has(fields.loop.turnId)) fields.loop = null;
  return {
    ...sorted,
    fields,
    env: Object.fromEntries(env),
    changedKeys: undone.flatMap(({ kind, name }) => (kind === "env" ? name : [])),
    revivedReminders: undone.filter(({ kind }) => kind === "reminder"),
  };
}
