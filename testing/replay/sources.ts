// Finds the turns to replay. A stored session is only read, and an export is first imported into a scratch database.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Assistant } from "../../assistant/index.js";
import { randomId } from "../../conversation/ids.js";
import { readLines } from "../../conversation/text-input.js";
import { EverloopError, hasCode } from "../../protocol/errors.js";
import {
  type ArchiveItem,
  findRewind,
  fromLines,
  type Lines,
  Link,
  readPast,
  requireTurn,
  type Scope,
  SessionLink,
  type SessionRecord,
  sessionLinks,
  type TurnRecord,
  turnTable,
  withSuccessors,
  writeArchive,
} from "../internals.js";
import type { Settings } from "./options.js";
import type { ReplaySource } from "./types.js";

export interface Source {
  /** As its owner knows it. An imported one is stored under another, since two files may hold one session. */
  id: string;
  link: SessionLink;
  /** Who answers, by each name that the session's rows may have. */
  assistants: Map<string, Assistant>;
}

export interface SelectedTurn {
  source: Source;
  id: string;
  createdAt: Date;
  /** Why it cannot be replayed. */
  obstacle?: string;
}

function isIterable(value: unknown): value is Iterable<unknown> | AsyncIterable<unknown> {
  return Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value);
}

/** A list of strings is either one export's lines or several paths. */
export function listSources(given: ReplaySource | ReplaySource[]): ReplaySource[] {
  if (!Array.isArray(given)) return [given];
  const [first] = given;
  const isLine = typeof first === "string" && /^\s*(\{[^\r\n]*)?\s*$/.test(first);
  return isLine ? [given as string[]] : given;
}

/** One assistant stands in for the session's own under any name. Of several, each answers only under its names. */
function castOf(given: Assistant | Assistant[], { assistant, handover }: SessionRecord): Map<string, Assistant> {
  const cast = new Map(withSuccessors([given].flat()).flatMap((one) => one.names.map((name) => [name, one] as const)));
  const stored = [...(handover?.earlier ?? []), assistant];
  if (Array.isArray(given) || given.names.some((name) => stored.includes(name))) return cast;
  return new Map([...stored.map((name) => [name, given] as const), ...cast]);
}

export class Sources implements AsyncDisposable {
  private imports: Link | undefined;

  constructor(
    private readonly folder: string,
    private readonly assistants: Assistant | Assistant[],
  ) {}

  async open(given: ReplaySource): Promise<Source> {
    const stored = sessionLinks.get(given as object);
    const { id, link } = stored ? { id: stored.key.sessionId, link: stored } : await this.openExport(given);
    return { id, link, assistants: castOf(this.assistants, await link.read(async (_scope, session) => session)) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.imports?.close();
  }

  private async openExport(given: unknown): Promise<Omit<Source, "assistants">> {
    const named = given instanceof URL && given.protocol === "file:" ? fileURLToPath(given) : given;
    if (!isIterable(named)) {
      const message = "replay takes a session, or an export of one: its path, its file: URL, its text or its lines.";
      throw new EverloopError("INVALID_ARGUMENT", message);
    }
    if (typeof named !== "string" || /^\s*\{|\n/.test(named)) return this.store(named as Lines);
    return this.store(readLines(named)).catch((cause: unknown) => {
      if (!hasCode(cause, "INVALID_HISTORY")) throw cause;
      throw new EverloopError("INVALID_HISTORY", `${named}: ${(cause as Error).message}`, { cause });
    });
  }

  private async store(lines: Lines): Promise<Omit<Source, "assistants">> {
    const databaseUrl = `file:${join(this.folder, "imports.db")}`;
    this.imports ??= await Link.open({ home: this.folder, databaseUrl, migrate: true, embeddings: false });
    let id = "";
    async function* items(): AsyncGenerator<ArchiveItem> {
      for await (const item of fromLines(lines)) {
        if (item.type === "session") id = item.id;
        yield item;
      }
    }
    const record = await writeArchive(this.imports.db, items(), { id: randomId() });
    return { id, link: new SessionLink(this.imports, record) };
  }
}

const OUTLINE = ["id", "status", "outcome", "createdAt", "feedback"] as const;
type Outline = Pick<TurnRecord, (typeof OUTLINE)[number]>;

function isWanted({ id, createdAt, feedback: given }: Outline, { since, until, turnIds, feedback }: Settings): boolean {
  if ((since && createdAt < since) || (until && createdAt >= until) || turnIds?.includes(id) === false) return false;
  if (typeof feedback === "boolean") return !feedback || given !== null;
  const { minScore = -Infinity, maxScore = Infinity } = feedback;
  return given?.score !== undefined && given.score >= minScore && given.score <= maxScore;
}

async function assistantAt(scope: Scope, session: SessionRecord, turnId: string): Promise<string> {
  if (!session.handover?.earlier?.length) return session.assistant;
  const cut = await findRewind(scope, await requireTurn(scope, turnId), session.nextPosition);
  return (await readPast(scope, session, cut)).fields.assistant;
}

/** What ended these turns came from outside, and would not happen again. */
function obstacleOf({ status, outcome }: Outline): string | undefined {
  if (status === "failed") return "it failed";
  if (outcome === "paused") return "a person had the session";
  if (outcome === "budget_exceeded") return "it ran out of budget";
  return outcome === "cancelled" ? "it was cancelled" : undefined;
}

/** In the order of the conversation. Turns that are open or were taken back are no part of it. */
export function selectTurns(source: Source, settings: Settings): Promise<SelectedTurn[]> {
  return source.link.read(async (scope, session) => {
    const where = { sessionId: session.id, kind: "message", takenBack: null } as const;
    const order = "AND first_position IS NOT NULL ORDER BY first_position";
    const turns = await turnTable.pick(scope, [...OUTLINE], { ...where, status: ["finished", "failed"] }, order);
    const selected: SelectedTurn[] = [];
    for (const turn of turns.filter((one) => isWanted(one, settings))) {
      const name = await assistantAt(scope, session, turn.id);
      const assistant = source.assistants.get(name);
      const names = assistant?.names.includes(name) ? assistant.names : [name];
      if (settings.assistant !== undefined && !names.includes(settings.assistant)) continue;
      const obstacle = assistant ? obstacleOf(turn) : `no assistant is named "${name}"`;
      selected.push({ source, id: turn.id, createdAt: turn.createdAt, obstacle });
    }
    return selected;
  });
}
