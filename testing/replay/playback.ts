// Gives a turn again what it got from outside: its messages, its memories, and its tools' results and effects.
import { isDeepStrictEqual } from "node:util";
import type { Assistant, Tool } from "../../assistant/index.js";
import { parseExact } from "../../conversation/exact-json.js";
import type { Content } from "../../conversation/message.js";
import { READ_RESULT } from "../../conversation/stub.js";
import type { TurnKey } from "../../protocol/decisions.js";
import type { Json } from "../../protocol/json.js";
import {
  CALL_TOOL,
  type CallResult,
  enqueue,
  errorResult,
  type NewTurn,
  noteChange,
  noteEnvChanges,
  noteProgress,
  type OpenCall,
  packContent,
  packResult,
  queueDue,
  readArguments,
  readInput,
  requireTurn,
  runToolCall,
  SEARCH_TOOLS,
  type SessionTransaction,
  successorNameOf,
  toCallResult,
  updateHandover,
  writeEnv,
  writeSession,
} from "../internals.js";
import type { Settings } from "./options.js";
import type { RecordedCall, RecordedEffect, Recording } from "./recording.js";
import type { Scratch, World } from "./scratch.js";

/** Everloop's own tools, which only read the conversation or the list of tools. */
const LOOKUPS = [READ_RESULT, SEARCH_TOOLS, CALL_TOOL];
export const UNRECORDED = "This is a replay, in which no tool runs, and no result is recorded for this call.";

export function isSameCall(a: { tool: string; input: Json }, b: { tool: string; input: Json }): boolean {
  return a.tool === b.tool && isDeepStrictEqual(a.input, b.input);
}

export class Playback implements World {
  readonly recalled: string | undefined;
  /** Whether the assistant that began the turn has memory. */
  wantsMemories = false;
  private readonly ownTools = new Set<string>();
  private readonly served = new Set<RecordedCall>();
  private readonly answered: { tool: string; input: Json }[] = [];
  private steers: Recording["steers"];
  private effects: RecordedEffect[];
  /** How far the recorded transcript had come, by the results that were served. */
  private reached: number;

  constructor(
    private readonly scratch: Scratch,
    private readonly key: TurnKey,
    private readonly recording: Recording,
    readonly assistants: ReadonlyMap<string, Assistant>,
    private readonly answer: Settings["answer"],
  ) {
    ({ recalled: this.recalled, steers: this.steers, effects: this.effects } = recording);
    this.reached = recording.turn.firstPosition ?? 0;
    for (const { tools } of assistants.values()) for (const { name } of tools) this.ownTools.add(name);
  }

  async play(): Promise<void> {
    const { turn, content } = this.recording;
    await writeSession(this.scratch.db, this.key, async (tx) => {
      this.wantsMemories = Boolean(this.assistants.get(tx.session.assistant)?.memory);
      await this.send(tx, { id: turn.id, mode: "queue", options: turn.options }, content, turn.dueAt !== null);
    });
    await this.scratch.answer(this.key, this);
  }

  /** Such a call runs for real, and is not compared: whether a model needs it follows from its window. */
  isLookup(tool: string): boolean {
    return LOOKUPS.includes(tool) && !this.ownTools.has(tool);
  }

  wasAnswered(call: { tool: string; input: Json }): boolean {
    return this.answered.some((one) => isSameCall(one, call));
  }

  async beforeStep(): Promise<string[]> {
    const { step } = await this.scratch.read(this.key, (scope) => requireTurn(scope, this.key.turnId));
    const steers = this.steers.filter(({ before }) => before <= step);
    const effects = this.effects.filter(({ position }) => position <= this.reached);
    if (steers.length + effects.length === 0) return [];
    this.steers = this.steers.filter((steer) => !steers.includes(steer));
    this.effects = this.effects.filter((effect) => !effects.includes(effect));
    await writeSession(this.scratch.db, this.key, async (tx) => {
      for (const effect of effects) await this.apply(tx, effect);
      for (const { id, content, isOwn } of steers) await this.send(tx, { id, mode: "steer" }, content, isOwn);
    });
    return steers.map(({ id }) => id);
  }

  async serve(call: OpenCall): Promise<void> {
    const { scope, step } = call;
    const tool = (await scope.tools()).find(({ name }) => name === step.name);
    if (tool) this.ownTools.add(tool.name);
    if (this.isLookup(step.name) && !tool) {
      await runToolCall(scope.runtime, { ...this.key, step: step.step, position: step.callIndex }, scope.signal);
      return;
    }
    const written = await scope.read((reader) => readArguments(reader, step));
    // The tool's schema and the beforeTool hook are a part of what has changed.
    const checked = tool && (await readInput(call, tool, written));
    if (checked && "refusal" in checked) return call.refuse(checked.refusal);
    const input = parseExact(written) as Json;
    const recorded = this.take({ tool: step.name, input });
    if (!recorded) return this.improvise(call, input);
    await call.settle(packResult(recorded.result));
    if (tool) this.handOver(tool, recorded);
  }

  /** Equal calls get their results in the recorded order, and then the last again. */
  private take(call: { tool: string; input: Json }): RecordedCall | undefined {
    const equal = this.recording.calls.filter((recorded) => isSameCall(recorded, call));
    const recorded = equal.find((one) => !this.served.has(one)) ?? equal.at(-1);
    if (!recorded) return undefined;
    this.served.add(recorded);
    this.reached = Math.max(this.reached, recorded.end);
    return recorded;
  }

  private async improvise(call: OpenCall, input: Json): Promise<void> {
    const { sessionId, turnId } = this.key;
    const tool = call.step.name;
    const value = await this.answer?.({ tool, input, sessionId, turnId });
    if (value !== undefined) this.answered.push({ tool, input });
    const result: CallResult = value === undefined ? errorResult(UNRECORDED) : toCallResult(value, String);
    await call.settle(value === undefined ? result : await call.screened(input, packResult(result)));
  }

  /** The rows name only the last assistant of a turn, and a tool says who came between. */
  private handOver(tool: Tool, { result, end }: RecordedCall): void {
    const name = successorNameOf(tool);
    if (name === undefined || result.isError) return;
    this.effects = [
      ...this.effects.filter(({ kind }) => kind !== "assistant"),
      { position: end, kind: "assistant", name },
    ];
  }

  /** Each is noted as a tool's change is, so that going back to an earlier turn undoes it. */
  private async apply(tx: SessionTransaction, effect: RecordedEffect): Promise<void> {
    const { turnId } = this.key;
    switch (effect.kind) {
      case "env":
        await noteEnvChanges(tx, turnId, [effect.key]);
        return writeEnv(tx, { [effect.key]: effect.value });
      case "assistant":
        await noteChange(tx, turnId, "assistant");
        return updateHandover(tx, { next: effect.name });
      case "ending":
        return noteProgress(tx, await requireTurn(tx, turnId), {
          ending: { outcome: "completed", response: effect.response },
        });
    }
  }

  /** `isOwn`: a reminder or a background call's result. What is stored has been through `beforeTurn` already. */
  private async send(
    tx: SessionTransaction,
    sent: Omit<NewTurn, "input">,
    content: Content,
    isOwn: boolean,
  ): Promise<void> {
    const options = { ...sent.options, secrets: undefined, isScreened: true } as const;
    await enqueue(tx, { ...sent, options, input: { content: packContent(content) }, dueAt: isOwn ? tx.now : null });
    if (isOwn) await queueDue(tx, tx.now);
  }
}
