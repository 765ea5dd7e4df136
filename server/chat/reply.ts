// A turn as the parts of one assistant message. A stream and a loaded conversation are both made from this.
import type { PendingApproval, PendingCall, SessionEvent, StepInfo, Turn, TurnResult } from "../../client/index.js";
import { replyIdOf } from "./ids.js";
import {
  filesOf,
  isText,
  isTool,
  newCall,
  type Part,
  type ReplyMetadata,
  type TextPart,
  type ToolPart,
  type UiMessage,
  waitsForPage,
  withResult,
} from "./ui-message.js";

type EventOf<Type extends SessionEvent["type"]> = Extract<SessionEvent, { type: Type }>;

export class Reply {
  readonly id: string;
  /** Of the last event that was read. */
  cursor = 0;
  /** False for a turn whose events are gone, as in a fork. */
  hasStart = false;
  /** Whether a page may have been shown text that was taken back. */
  wasReset = false;
  metadata: ReplyMetadata | undefined;
  /** A part is replaced and never changed, so that a reader can tell by identity what is new. */
  private readonly parts: Part[] = [];
  private step: { number: number; startsAt: number; isStored: boolean } | undefined;
  private rows: StepInfo[] = [];
  /** The calls that wait for the page, by the wait's id. */
  private readonly waits = new Map<string, { toolCallId: string; isDelegates: boolean }>();

  private constructor(
    readonly turn: Turn,
    private readonly sessionId: string,
  ) {
    this.id = replyIdOf(turn.id);
  }

  /** As the turn stands now. */
  static async read(sessionId: string, turn: Turn): Promise<Reply> {
    const reply = new Reply(turn, sessionId);
    for (const event of await turn.pastEvents()) await reply.apply(event);
    return reply;
  }

  /**
   * The SDK sends answers only for a message's last step, so nothing is shown past a step that waits for the page.
   * With `onlyStored`, text that may yet be taken back is left out.
   */
  shown(onlyStored = false): Part[] {
    const parts = this.parts.slice(0, onlyStored && this.step?.isStored === false ? this.step.startsAt : undefined);
    const waiting = parts.findIndex(waitsForPage);
    const next = waiting < 0 ? -1 : parts.findIndex((part, index) => index > waiting && part.type === "step-start");
    return next < 0 ? parts : parts.slice(0, next);
  }

  /** The SDK sends a tool's output whatever else runs, but a decision only once the step's other calls have ended. */
  get isPagesMove(): boolean {
    const parts = this.shown();
    const calls = parts.slice(parts.findLastIndex(({ type }) => type === "step-start")).filter(isTool);
    if (calls.some((call) => !call.providerExecuted)) return true;
    return calls.some(waitsForPage) && calls.every(({ state }) => state !== "input-available");
  }

  get message(): UiMessage {
    const parts = this.shown().map((part, index, all): Part => {
      const isGrowing = index === all.length - 1 && this.step?.isStored === false;
      return isText(part) ? { ...part, state: isGrowing ? "streaming" : "done" } : part;
    });
    return { id: this.id, role: "assistant", parts, metadata: this.metadata };
  }

  /** The id to complete, if this call waits for the page's output. */
  waitOf(toolCallId: string): string | undefined {
    const isWaiting = this.parts.some(
      (part) => isTool(part) && part.toolCallId === toolCallId && !part.providerExecuted,
    );
    return isWaiting ? [...this.waits].find(([, wait]) => wait.toolCallId === toolCallId)?.[0] : undefined;
  }

  finish({ outcome, usage, sources }: TurnResult): void {
    this.metadata = { outcome, usage };
    this.parts.push(...sources.map(({ url, title }): Part => ({ type: "source-url", sourceId: url, url, title })));
  }

  async apply(event: SessionEvent): Promise<void> {
    this.cursor = event.cursor;
    if (event.type === "turn.started") {
      this.hasStart = true;
    } else if (event.type === "text.delta" || event.type === "reasoning.delta") {
      this.append(event.step, event.type === "text.delta" ? "text" : "reasoning", event.text);
    } else if (event.type === "text.reset") {
      this.reset(event.step);
    } else if (event.type === "model.finished") {
      await this.addCalls(event.step);
    } else if (event.type === "tool.started" && event.hosted) {
      this.add(event.step, newCall(event.tool, event.callId, event.input));
    } else if (event.type === "tool.finished") {
      await this.addResult(event);
    } else if (event.type === "approval.requested" && !event.approval.approver) {
      this.ask(event.approval, event.callId, { state: "approval-requested", approval: { id: event.approval.id } });
    } else if (event.type === "call.requested" && event.call.completer === "user") {
      this.ask(event.call, event.callId, { providerExecuted: false });
    } else if (event.type === "approval.decided") {
      const { approvalId: id, approved, reason, input, status } = event;
      const isDecided = status !== "expired" && status !== "withdrawn";
      this.settle(id, status, { approval: isDecided ? { id, approved, reason } : undefined, ...(input && { input }) });
    } else if (event.type === "call.settled") {
      this.settle(event.call.id, event.status, {});
    } else if (event.type === "turn.finished" || event.type === "turn.failed") {
      if (this.step) this.step.isStored = true;
      // A delegate that is stopped with the turn may report later, or never.
      for (const id of this.waits.keys()) this.settle(id, "withdrawn", { approval: undefined });
    }
  }

  private add(step: number, part: Part): void {
    if (this.step?.number !== step) {
      this.step = { number: step, startsAt: this.parts.length, isStored: false };
      this.parts.push({ type: "step-start" });
    }
    this.parts.push(part);
  }

  private append(step: number, type: TextPart["type"], text: string): void {
    const last = this.parts.at(-1);
    if (this.step?.number !== step || last?.type !== type) this.add(step, { type, text });
    else this.parts[this.parts.length - 1] = { type, text: last.text + text };
  }

  private reset(step: number): void {
    this.wasReset = true;
    if (this.step?.number !== step) return;
    this.parts.length = this.step.startsAt;
    this.step = undefined;
  }

  /** Events hold previews, so whole inputs and results come from the steps. Those that have ended are read once. */
  private async rowsWith(isWanted: (row: StepInfo) => boolean): Promise<StepInfo[]> {
    if (this.rows.some((row) => row.finishedAt && isWanted(row))) return this.rows;
    const open = this.rows.findIndex((row) => !row.finishedAt);
    if (open >= 0) this.rows.length = open;
    for (;;) {
      const page = await this.turn.steps({ offset: this.rows.length });
      if (page.length === 0) return this.rows;
      this.rows = this.rows.concat(page);
    }
  }

  private async addCalls(step: number): Promise<void> {
    for (const row of await this.rowsWith((one) => one.step === step)) {
      if (row.step === step && row.callId) this.add(step, newCall(row.name, row.callId, row.input ?? {}));
    }
    if (this.step) this.step.isStored = true;
  }

  private async addResult({ callId, hosted, result, isError }: EventOf<"tool.finished">): Promise<void> {
    const isIt = (row: StepInfo): boolean => row.callId === callId;
    const content = hosted ? result : ((await this.rowsWith(isIt)).findLast(isIt)?.content ?? result);
    this.change(callId, (call) => withResult(call, content, isError));
    this.parts.push(...filesOf(content));
  }

  private ask(wait: PendingApproval | PendingCall, callId: string | undefined, asking: Partial<ToolPart>): void {
    if (wait.background) return;
    const isDelegates = callId === undefined || (wait.delegate ?? this.sessionId) !== this.sessionId;
    const toolCallId = isDelegates ? `${wait.id}:${this.cursor}` : callId;
    // In a step of its own, because the call that it belongs to is still running.
    if (isDelegates) this.parts.push({ type: "step-start" }, newCall(wait.tool, toolCallId, wait.input));
    this.waits.set(wait.id, { toolCallId, isDelegates });
    this.change(toolCallId, (call) => ({ ...call, input: wait.input, ...asking }));
  }

  private settle(id: string, status: string | undefined, changes: Partial<ToolPart>): void {
    const wait = this.waits.get(id);
    if (!wait) return;
    this.waits.delete(id);
    this.change(wait.toolCallId, (asked) => {
      const call: ToolPart = { ...asked, state: "input-available", providerExecuted: true, ...changes };
      // Its result goes to the delegate, so the page is told only how the wait ended.
      return wait.isDelegates ? withResult(call, status ?? "", status === "expired" || status === "withdrawn") : call;
    });
  }

  private change(toolCallId: string, changed: (call: ToolPart) => ToolPart): void {
    const index = this.parts.findLastIndex((part) => isTool(part) && part.toolCallId === toolCallId);
    const call = this.parts[index];
    if (call && isTool(call)) this.parts[index] = changed(call);
  }
}
