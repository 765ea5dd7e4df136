import { z } from "zod";
import { randomId } from "../conversation/ids.js";
import { type Message, withoutReplay } from "../conversation/message.js";
import type { HistoryItem } from "../conversation/transcript.js";
import { idSchema, validate } from "../conversation/validate.js";
import type { Files } from "../conversation/workspace/files.js";
import type { Memory } from "../memory/index.js";
import type { LoopRecord, SessionRecord } from "../prisma/records.js";
import { listBackgroundCalls } from "../prisma/store/background.js";
import { updateDetails } from "../prisma/store/session-details.js";
import { readEnv } from "../prisma/store/sessions.js";
import type { HistoryEdit } from "../prisma/store/turns.js";
import { hasCode } from "../protocol/errors.js";
import type { SessionEvent } from "../protocol/events.js";
import type { Json } from "../protocol/json.js";
import type { BackgroundCall, SessionState } from "../protocol/state.js";
import { NO_USAGE, type Usage } from "../protocol/usage.js";
import { exportLines, readArchive, writeArchive } from "./archive.js";
import { deliver, deliverHistory } from "./deliver.js";
import { cancelCurrent, closeSession, erase } from "./ending.js";
import { filesOf } from "./files.js";
import { Handle } from "./handle.js";
import { type ActorOptions, deliverReply, handOff, pause, resume } from "./handover.js";
import { type HistoryEntry, readHistoryPage, readTranscript } from "./history.js";
import type { Link } from "./link.js";
import { type MessageInput, type OutputOf, type OutputSchema, type SendOptions, toNewTurn } from "./message-input.js";
import {
  edit,
  previewRewind,
  type RewindOptions,
  type RewindPreview,
  type RewindResult,
  rewind,
  rewindSchema,
  untilUndone,
} from "./rewind.js";
import { detailsSchema, type SessionDetails } from "./session-details.js";
import { describeSession, type SessionInfo } from "./session-info.js";
import { SessionLink, sessionLinks } from "./session-link.js";
import { queryState } from "./state.js";
import { Turn, type TurnResult } from "./turn.js";
import { describeTurns, type TurnInfo } from "./turn-info.js";
import { type ApprovalReceipt, type ApproveOptions, decide, type SettleOptions } from "./waits.js";
import { type EventOptions, type WaitOptions, Watch } from "./watch.js";

export interface ProcessOptions<Schema extends OutputSchema | undefined = OutputSchema | undefined>
  extends SendOptions<Schema> {
  /** Each piece of the assistant's text as it streams. */
  onText?: (text: string) => void;
  /** Every event of the turn. After `text.reset`, drop the text that its step has streamed. */
  onEvent?: (event: SessionEvent) => void;
  /** Called once, with the turn's total. */
  onUsage?: (usage: Usage) => void;
}

export type LoopState = Pick<LoopRecord, "name" | "status" | "step" | "state" | "result">;

const place = z.int32().optional();
const pageSchema = z.strictObject({ limit: z.int().min(1).max(1000).default(50), before: place, after: place });
const placeSchema = z.enum(["start", "end"]).default("end");

/** A conversation. The handle holds nothing: the session lives in the database and in Temporal. */
export class Session extends Handle {
  readonly id: string;
  readonly assistant: string;
  readonly userId: string;
  readonly tenantId: string | undefined;
  /** For a delegate, the session that gave it its task. */
  readonly parentId: string | undefined;
  /** The memory of this session's user. */
  readonly memory: Memory;
  /** The session's workspace: what its tools have written, and the files of its messages. */
  readonly files: Files;
  readonly #link: SessionLink;

  constructor(link: Link, record: SessionRecord) {
    super();
    this.id = record.id;
    this.assistant = record.assistant;
    this.userId = record.userId;
    this.tenantId = record.tenantId ?? undefined;
    this.parentId = record.parentId ?? undefined;
    this.memory = link.memory.forUser(record.userId);
    this.#link = new SessionLink(link, record);
    this.files = filesOf(this.#link);
    sessionLinks.set(this, this.#link);
  }

  /**
   * Resolves once the message is stored and Temporal has it. From then on it is answered exactly once.
   * @example
   * const turn = await session.send("Refund order A7.", { id: "request-1" });
   * console.log((await turn.result()).response);
   */
  send<Schema extends OutputSchema | undefined = undefined>(
    message: MessageInput,
    options: SendOptions<Schema> = {},
  ): Promise<Turn<OutputOf<Schema>>> {
    return this.#link.inOrder(async () => {
      const sent = await toNewTurn(message, options, this.#link.link.secretBox);
      options.signal?.throwIfAborted();
      await deliver(this.#link, sent, options.handOffTo);
      return this.turn(sent.id, options);
    });
  }

  /**
   * Sends a message and waits for its result.
   * @example
   * await session.processMessage("Plan a trip to Rome.", { onText: (text) => process.stdout.write(text) });
   * const { output } = await session.processMessage("What will it cost?", { schema: z.object({ euros: z.number() }) });
   * console.log(output.euros);
   * @throws EverloopError when the turn fails.
   */
  async processMessage<Schema extends OutputSchema | undefined = undefined>(
    message: MessageInput,
    { onText, onEvent, onUsage, ...options }: ProcessOptions<Schema> = {},
  ): Promise<TurnResult<OutputOf<Schema>>> {
    const { signal } = options;
    const turn = await this.send(message, options);
    try {
      for await (const event of onText || onEvent ? turn.events({ signal }) : []) {
        onEvent?.(event);
        if (event.type === "text.delta") onText?.(event.text);
      }
    } catch (error) {
      // A message that is sent again after its events were pruned still has its result.
      if (!hasCode(error, "CURSOR_EXPIRED")) throw error;
    }
    const result = await turn.result({ signal });
    onUsage?.(result.usage);
    return result;
  }

  /**
   * The turn of an earlier message, which any process may have sent. `schema` types and parses its output.
   * @example
   * const { response } = await session.turn("request-1").result();
   */
  turn<Schema extends OutputSchema | undefined = undefined>(
    id: string,
    { schema }: { schema?: Schema } = {},
  ): Turn<OutputOf<Schema>> {
    return new Turn(validate(idSchema, id, "INVALID_ARGUMENT", "The turn id"), this.#link, this.disposed, schema);
  }

  /** Oldest first: the newest turns, those before a `sequence`, or those just after one. Paged like `historyPage`. */
  async turns(page: { limit?: number; before?: number; after?: number } = {}): Promise<TurnInfo[]> {
    const checked = validate(pageSchema, page, "INVALID_ARGUMENT", "The page");
    return this.#link.read((scope) => describeTurns(scope, checked));
  }

  /** What the database has on this session. It never waits for Temporal or a worker. */
  info(): Promise<SessionInfo> {
    return this.#link.read(describeSession);
  }

  /**
   * Changes what is given, and leaves the rest. It needs no worker.
   * @example
   * await session.update({ title: "Refund for order A7", metadata: { pinned: true, draft: null } });
   */
  async update(details: SessionDetails): Promise<void> {
    const given = validate(detailsSchema, details, "INVALID_ARGUMENT", "The update");
    return this.#link.inOrder(() => this.#link.write((tx) => updateDetails(tx, given)));
  }

  /**
   * After 2 s without an answer from a worker, this is the database's view, marked `stale`.
   * @example
   * const { status, pendingApprovals } = await session.state();
   */
  state(): Promise<SessionState & { stale?: true }> {
    return queryState(this.#link);
  }

  /**
   * Every event after a cursor, past and future. It ends only by `break`, its signal, or an erase.
   * @example
   * for await (const event of session.events()) {
   *   if (event.type === "turn.finished") console.log(event.response);
   * }
   */
  async *events({ after, signal }: EventOptions = {}): AsyncGenerator<SessionEvent> {
    using watch = new Watch(this.#link, this.disposed, signal);
    yield* watch.events(after);
  }

  /**
   * Stops the running turn, or the named one. The queue stays, and so does the text that has streamed.
   * @example
   * await session.cancel();
   */
  async cancel(turnId?: string): Promise<void> {
    if (turnId !== undefined) return this.turn(turnId).cancel();
    return this.#link.inOrder(() => cancelCurrent(this.#link));
  }

  /**
   * The first decision stands, and this resolves to it.
   * @example
   * for (const { id, tool } of (await session.state()).pendingApprovals) {
   *   if (tool === "refund") await session.approve(id);
   * }
   * @throws EverloopError `APPROVAL_NOT_FOUND`
   */
  approve(id: string, options: ApproveOptions = {}): Promise<ApprovalReceipt> {
    return decide(this.#link, { ...options, id, approved: true });
  }

  /**
   * Like `approve`. The model is told `reason`.
   * @example
   * const [approval] = (await session.state()).pendingApprovals;
   * if (approval) await session.deny(approval.id, "The order is too old to refund.");
   */
  deny(id: string, reason?: string, options: SettleOptions = {}): Promise<ApprovalReceipt> {
    return decide(this.#link, { ...options, id, approved: false, reason });
  }

  /**
   * The calls that are running in the background, oldest first.
   * @example
   * for (const { sessionId } of await session.backgroundCalls()) await (await client.getSession(sessionId)).cancel();
   */
  backgroundCalls(): Promise<BackgroundCall[]> {
    return this.#link.read(listBackgroundCalls);
  }

  /**
   * The whole conversation in Chat Completions form, without the assistant's system message.
   * @example
   * for (const { role, content } of await session.getHistory()) console.log(role, content);
   * @throws EverloopError `TOO_LARGE` past `LIMITS.wholeReadBytes`. `historyPage` reads any history.
   */
  async getHistory(): Promise<Message[]> {
    return (await readTranscript(this.#link)).map(({ message }) => withoutReplay(message));
  }

  /**
   * Oldest first: the newest messages, those before a `position`, or those just after one. A page also ends at
   * `LIMITS.pageBytes`, so only an empty one shows that there are no more.
   * @example
   * let page = await session.historyPage();
   * while (page[0]) page = await session.historyPage({ before: page[0].position });
   */
  async historyPage(page: { limit?: number; before?: number; after?: number } = {}): Promise<HistoryEntry[]> {
    return readHistoryPage(this.#link, validate(pageSchema, page, "INVALID_ARGUMENT", "The page"));
  }

  /**
   * Replaces the conversation, after the turns that are ahead. Memory unlearns the turns that this drops. Histories from the AI SDK, Anthropic's API and
   * Responses are converted.
   * @example
   * await session.setHistory([
   *   { role: "user", content: "My name is Ada." },
   *   { role: "assistant", content: "Hello, Ada." },
   * ]);
   * @throws EverloopError `INVALID_HISTORY`
   */
  setHistory(messages: HistoryItem[], options: WaitOptions = {}): Promise<void> {
    return this.#editHistory("replace", messages, options);
  }

  /**
   * Like `setHistory`, but keeps what is there.
   * @example
   * await session.addMessages([{ role: "user", content: "The order was delivered today." }]);
   */
  async addMessages(messages: HistoryItem[], options: WaitOptions & { at?: "start" | "end" } = {}): Promise<void> {
    return this.#editHistory(validate(placeSchema, options.at, "INVALID_ARGUMENT", "The option at"), messages, options);
  }

  /**
   * Takes back a turn and all later ones, with what they changed in the session and in memory. It resolves once their
   * tools' `compensate` have run, which needs a worker. A repeat takes back nothing more, and gives the same result.
   * @example
   * const { acted } = await session.rewind("request-1");
   * for (const { tool, compensated } of acted) if (!compensated) console.log(`${tool} still stands`);
   * @throws EverloopError `TURN_NOT_FOUND`
   */
  async rewind(turnId: string, options: RewindOptions = {}): Promise<RewindResult> {
    const checked = validate(rewindSchema, options, "INVALID_ARGUMENT", "An option of rewind");
    const { id } = this.turn(turnId);
    checked.signal?.throwIfAborted();
    const undoingId = await this.#link.inOrder(() => rewind(this.#link, id, checked));
    using watch = new Watch(this.#link, this.disposed, checked.signal);
    return await untilUndone(watch, undoingId);
  }

  /** What `rewind` would take back now. It changes nothing. */
  async previewRewind(turnId: string): Promise<RewindPreview> {
    return previewRewind(this.#link, this.turn(turnId).id);
  }

  /**
   * A rewind and a new message, as one act. Resolves to the new turn. It is safe to repeat, also without an `id`.
   * @example
   * const turn = await session.edit("request-1", "Refund order A8, not A7.");
   * console.log((await turn.result()).response);
   * @throws EverloopError `TURN_NOT_FOUND` or `TURN_TAKEN_BACK`
   */
  edit<Schema extends OutputSchema | undefined = undefined>(
    turnId: string,
    message: MessageInput,
    options: Omit<SendOptions<Schema>, "mode"> = {},
  ): Promise<Turn<OutputOf<Schema>>> {
    return this.#link.inOrder(async () => {
      const sent = await toNewTurn(message, options, this.#link.link.secretBox);
      options.signal?.throwIfAborted();
      const id = await edit(this.#link, this.turn(turnId).id, { ...sent, id: options.id }, options.handOffTo);
      return this.turn(id, options);
    });
  }

  /**
   * Has another assistant go on with the conversation: at once, or in a running turn from its next model call.
   * @example
   * await session.handOff("billing");
   * @throws EverloopError `UNKNOWN_ASSISTANT`
   */
  handOff(assistant: string | { name: string }): Promise<void> {
    return this.#link.inOrder(() => handOff(this.#link, assistant));
  }

  /**
   * Lets a person take over. The running turn is cancelled, and until `resume` each message is kept and not answered.
   * @example
   * await session.pause({ by: "desk 4" });
   * await session.reply("I will look into this myself.", { by: "desk 4" });
   * await session.resume();
   */
  pause(options: ActorOptions = {}): Promise<void> {
    return this.#link.inOrder(() => pause(this.#link, options));
  }

  /** Speaks in the assistant's place, after any messages that wait. With an `id`, it is safe to repeat. */
  async reply(text: string, { signal, ...options }: ActorOptions & WaitOptions & { id?: string } = {}): Promise<void> {
    const id = await this.#link.inOrder(async () => deliverReply(this.#link, { ...options, text }));
    await this.turn(id).result({ signal });
  }

  /** The assistant answers the next message, having read all that was said meanwhile. */
  resume(options: ActorOptions = {}): Promise<void> {
    return this.#link.inOrder(() => resume(this.#link, options));
  }

  /** The session's own env values, as `startSession` and its tools have set them. */
  getEnv(): Promise<Record<string, Json>> {
    return this.#link.read(readEnv);
  }

  /** Where the assistant's custom loop stands, with its last saved state. `undefined` until a message starts it. */
  async loopState(): Promise<LoopState | undefined> {
    const loop = await this.#link.read(async (_scope, session) => session.loop);
    return loop
      ? { name: loop.name, status: loop.status, step: loop.step, state: loop.state, result: loop.result }
      : undefined;
  }

  /**
   * A new session as this one is without its running turn, or as it was after `afterTurn`. Its usage starts at zero.
   * @example
   * const branch = await session.fork("ticket-42-b", { afterTurn: "request-1" });
   * await branch.processMessage("Offer a voucher instead.");
   */
  async fork(
    newId: string,
    { afterTurn, idChosenByUser = false }: { afterTurn?: string; idChosenByUser?: boolean } = {},
  ): Promise<Session> {
    const { link } = this.#link;
    const items = readArchive(this.#link, afterTurn && this.turn(afterTurn).id);
    const familyId = await this.#link.write(async (tx) => {
      if (tx.session.familyId === null) tx.update({ familyId: randomId() });
      return tx.session.familyId;
    });
    const changes = {
      id: newId,
      idChosenByUser,
      familyId,
      usage: NO_USAGE,
      memoryUsage: NO_USAGE,
      createdAt: new Date(),
    };
    return new Session(link, await writeArchive(link.db, items, changes, this.id));
  }

  /**
   * The finished conversation as JSON Lines, each without its newline. `importSession` reads them.
   * @example
   * for await (const line of session.export()) console.log(line);
   */
  async *export(): AsyncGenerator<string> {
    yield* exportLines(this.#link);
  }

  /** Ends the workflow and keeps the data. Unanswered turns fail with `SESSION_CLOSED`. A new message starts it again. */
  close(): Promise<void> {
    return this.#link.inOrder(() => closeSession(this.#link));
  }

  /** Removes the session for good: its rows, its delegates, the memories derived from it and every run's history. */
  erase(): Promise<void> {
    return this.#link.inOrder(() => erase(this.#link));
  }

  async #editHistory(at: HistoryEdit["at"], messages: HistoryItem[], options: WaitOptions): Promise<void> {
    await this.turn(await this.#link.inOrder(() => deliverHistory(this.#link, at, messages))).result(options);
  }
}
