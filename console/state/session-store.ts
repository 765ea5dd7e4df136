// One open session. What it shows is read from the database. Events only say when to read again, and carry the text
// that is not stored yet, so a missed or repeated event cannot leave the page different from the stored conversation.
import { batch, signal } from "@preact/signals";
import { hasCode } from "../../protocol/errors.js";
import type { HistoryEntry, SessionEvent, SessionInfo, TurnInfo } from "../../server/api-types.js";
import { get, isMissing, type Page, path } from "./api.js";
import { followEvents, isFinal, pause, RETRY_MS } from "./follow-events.js";
import { forgetSession } from "./kept.js";
import { complain, explain } from "./notices.js";
import { applyDelta, type Streamed } from "./streamed.js";
import { refresh } from "./use-loaded.js";

const PAGE_SIZE = 60;
const CATCH_UP_SIZE = 500;

type HistoryPage = Page<HistoryEntry, number>;

export class SessionStore {
  readonly base: string;
  readonly info = signal<SessionInfo | undefined>(undefined);
  readonly failure = signal<string | undefined>(undefined);
  readonly entries = signal<HistoryEntry[]>([]);
  readonly turns = signal(new Map<string, TurnInfo>());
  /** The position before which there are more messages. */
  readonly earlier = signal<number | null>(null);
  readonly streamed = signal<Streamed[]>([]);
  /** The last word from each running tool call. */
  readonly progress = signal<Record<string, string>>({});
  /** The cursor of the latest event about each topic, such as `memory`, for the parts that read more than this does. */
  private readonly latest = signal<Record<string, number>>({});

  private isClosed = false;
  /** Aborts when what is on the page can no longer be brought up to date. */
  private following = new AbortController();
  private readonly changedTurns = new Set<string>();
  private earlierTurns: number | null = null;
  private wasEdited = false;
  private isStale = false;
  private syncing: Promise<void> | undefined;

  constructor(readonly id: string) {
    this.base = path`/sessions/${id}`;
  }

  /** Loads the session and follows it, until the returned function is called. A missing one is waited for. */
  open(): () => void {
    void (async () => {
      for (; !this.isClosed; await pause(RETRY_MS)) await this.follow().catch((error) => this.fail(error));
    })();
    return () => {
      this.isClosed = true;
      this.following.abort();
    };
  }

  /** Changes when there is news of a topic. A rewind may change anything. */
  revisionOf(topic: "background" | "memory"): number {
    return Math.max(this.latest.value[topic] ?? 0, this.latest.value.history ?? 0);
  }

  /** Resolves when the page has the session, and that turn, as they are now. */
  update(turnId?: string): Promise<void> {
    // An event about the whole session has an empty turn id.
    if (turnId) this.changedTurns.add(turnId);
    this.isStale = true;
    this.syncing ??= this.sync();
    return this.syncing;
  }

  private async follow(): Promise<void> {
    this.following = new AbortController();
    const { signal } = this.following;
    const after = await this.persist(() => this.load());
    if (after === undefined) return;
    this.streamed.value = [];
    await followEvents(
      this.base,
      after,
      signal,
      (event) => this.take(event),
      () => void this.update(),
    );
  }

  async loadEarlier(): Promise<void> {
    const before = this.earlier.value;
    const page = await get<HistoryPage>(`${this.base}/history?limit=${PAGE_SIZE}&before=${before}`);
    const turns = await this.turnsOf(page.items, [...this.turns.value.values()]);
    if (before !== this.earlier.value) return;
    batch(() => {
      this.turns.value = new Map([...byId(turns), ...this.turns.value]);
      this.entries.value = [...page.items, ...this.entries.value];
      this.earlier.value = page.next;
    });
  }

  /** Resolves to the cursor from which to follow: before the running turn, whose streamed text is in its events. */
  private async load(): Promise<number> {
    const info = await get<SessionInfo>(this.base);
    const newest = await get<Page<TurnInfo, number>>(`${this.base}/turns?limit=${PAGE_SIZE / 2}`);
    const history = await get<HistoryPage>(`${this.base}/history?limit=${PAGE_SIZE}`);
    forgetSession(this.id, info);
    this.earlierTurns = newest.next;
    const turns = await this.turnsOf(history.items, newest.items);
    batch(() => {
      this.failure.value = undefined;
      this.info.value = info;
      this.turns.value = new Map(byId(turns));
      this.entries.value = history.items;
      this.earlier.value = history.next;
    });
    const running = turns.filter((turn) => turn.status === "running");
    return Math.min(info.cursor, ...running.map((turn) => turn.sequence - 1));
  }

  /** Pages back until the turn of the oldest of these messages is known. */
  private async turnsOf(entries: HistoryEntry[], known: TurnInfo[]): Promise<TurnInfo[]> {
    const oldest = entries.find((entry) => entry.turnId !== null)?.turnId;
    const turns = [...known];
    while (oldest && !turns.some(({ id }) => id === oldest) && this.earlierTurns !== null) {
      const page = await get<Page<TurnInfo, number>>(`${this.base}/turns?before=${this.earlierTurns}`);
      turns.push(...page.items);
      this.earlierTurns = page.next;
    }
    return turns;
  }

  private take(event: SessionEvent): void {
    if (event.type === "text.delta" || event.type === "reasoning.delta" || event.type === "text.reset") {
      this.streamed.value = applyDelta(this.streamed.value, event);
      return;
    }
    if (event.type === "tool.progressed") {
      this.progress.value = { ...this.progress.value, [event.callId]: event.text };
      return;
    }
    if (event.type === "history.edited") this.wasEdited = true;
    if ("messageId" in event) this.changedTurns.add(event.messageId);
    if (event.type === "tool.rewound" && event.error) complain(`${event.tool} could not be undone: ${event.error}`);
    this.latest.value = { ...this.latest.value, [event.type.split(".")[0] as string]: event.cursor };
    void this.update(event.turnId);
  }

  private async sync(): Promise<void> {
    while (this.isStale) {
      // Lets the events that arrived together gather.
      await pause(0);
      const ids = [...this.changedTurns];
      const startsOver = this.wasEdited || ids.length > PAGE_SIZE;
      this.changedTurns.clear();
      this.wasEdited = false;
      this.isStale = false;
      await this.persist<unknown>(() => (startsOver ? this.load() : this.catchUp(ids))).catch((error) =>
        this.fail(error),
      );
    }
    this.syncing = undefined;
  }

  /** Turns are read before messages, so a turn that shows as finished has its reply on the page. */
  private async catchUp(turnIds: string[]): Promise<void> {
    const turns = await Promise.all(turnIds.map((id) => this.readTurn(id)));
    // Parallel calls finish in any order, and each result goes into the place that was kept for it.
    const settled = this.entries.value.findLast(({ message }) => message.role !== "tool")?.position ?? -1;
    const [info, added] = await Promise.all([get<SessionInfo>(this.base), this.readHistoryAfter(settled)]);
    const shown = this.info.value;
    // It was erased, and another session has its id.
    if (info.createdAt !== shown?.createdAt) return this.fail();
    if (info.status !== shown.status || info.paused !== shown.paused || info.title !== shown.title) refresh();
    batch(() => {
      const kept = [...this.turns.value].filter(([id]) => !turnIds.includes(id));
      this.turns.value = new Map([...kept, ...byId(turns.flat())]);
      this.entries.value = [...this.entries.value.filter(({ position }) => position <= settled), ...added];
      const ended = turns.flat().filter((turn) => turn.finishedAt);
      this.streamed.value = this.streamed.value.filter(({ turnId }) => !ended.some(({ id }) => id === turnId));
      this.failure.value = undefined;
      this.info.value = info;
    });
  }

  /** Empty for a message that was taken back because Temporal could not be told of it. */
  private async readTurn(id: string): Promise<TurnInfo[]> {
    try {
      return [await get<TurnInfo>(this.base + path`/turns/${id}`)];
    } catch (error) {
      if (hasCode(error, "TURN_NOT_FOUND")) return [];
      throw error;
    }
  }

  private async readHistoryAfter(position: number): Promise<HistoryEntry[]> {
    const { items, next } = await get<HistoryPage>(`${this.base}/history?limit=${CATCH_UP_SIZE}&after=${position}`);
    return next === null ? items : [...items, ...(await this.readHistoryAfter(next))];
  }

  /** Tries until it works. Resolves to `undefined` if the session is closed first. */
  private async persist<T>(work: () => Promise<T>): Promise<T | undefined> {
    while (!this.following.signal.aborted) {
      try {
        return await work();
      } catch (error) {
        if (isFinal(error)) throw error;
        this.failure.value = explain(error);
        await pause(RETRY_MS);
      }
    }
    return undefined;
  }

  private fail(error?: unknown): void {
    this.following.abort();
    // A cursor that no longer fits needs only a fresh start.
    if (hasCode(error, "CURSOR_EXPIRED", "INVALID_ARGUMENT") && this.info.value) return;
    if (isMissing(error)) forgetSession(this.id);
    batch(() => {
      this.info.value = undefined;
      this.entries.value = [];
      this.turns.value = new Map();
      this.failure.value = error === undefined ? undefined : explain(error);
    });
  }
}

function byId(turns: TurnInfo[]): [string, TurnInfo][] {
  return turns.map((turn) => [turn.id, turn]);
}
