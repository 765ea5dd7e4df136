import { setTimeout as delay } from "node:timers/promises";
import { type MemoryOptions, memoryTargetOf } from "../../assistant/memory-options.js";
import { weighText } from "../../conversation/tokens.js";
import { addUsage } from "../../conversation/usage.js";
import { deriveId } from "../../memory/changes.js";
import { withoutRepeats } from "../../memory/learning.js";
import { localTime } from "../../memory/relative-dates.js";
import type { Memory, MemoryEntry } from "../../memory/types.js";
import { type Generation, type GenerationRequest, ModelError, type ModelTarget } from "../../models/types.js";
import type { OwedTurn } from "../../prisma/memory/owed.js";
import { LIMITS } from "../../protocol/limits.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import {
  type Evidence,
  type Findings,
  OPERATIONS_SCHEMA,
  promptFor,
  readChanges,
  unusable,
} from "./extraction-prompt.js";

export interface MemoryConfig {
  /** The assistant's model. */
  target: ModelTarget;
  options: MemoryOptions;
  /** The session's `timeZone`, whatever it was set to. */
  timeZone?: unknown;
  generate(request: GenerationRequest): Promise<Generation>;
}

const KNOWN_FACTS_TOKENS = 1500;
const MAX_KNOWN_FACTS = 150;
const RELATED_FACTS = 20;
const RIVALS_PER_FACT = 5;
const RETRY_DELAYS_MS = [500, 2000, 6000];
const MAX_MISTAKES = 3;
const FACTS = { kind: "fact" } as const;

function withinBudget(facts: MemoryEntry[]): MemoryEntry[] {
  let left = KNOWN_FACTS_TOKENS;
  return facts.filter(({ content }) => {
    const tokens = weighText(content.slice(0, 1000));
    if (tokens > left) return false;
    left -= tokens;
    return true;
  });
}

function distinct(facts: MemoryEntry[]): MemoryEntry[] {
  return [...new Map(facts.map((fact) => [fact.id, fact])).values()];
}

/** Asks a model what one turn changes about a user's facts. */
export class Extraction {
  /** Of every call so far, the failed ones too. */
  usage: Usage = NO_USAGE;

  constructor(
    private readonly memory: Memory,
    private readonly turn: OwedTurn,
    private readonly assistantQuestion: string | undefined,
    private readonly config: MemoryConfig,
    private readonly signal: AbortSignal,
  ) {}

  /** @throws ModelError once the retries are used up */
  async findChanges(): Promise<Findings> {
    const { memory, turn } = this;
    const newest = await memory.list({ filter: FACTS, limit: MAX_KNOWN_FACTS + 1 });
    if (newest.length <= MAX_KNOWN_FACTS && withinBudget(newest).length === newest.length) {
      return this.ask(newest.reverse());
    }

    const related = await memory.search(turn.userText, { filter: FACTS, limit: RELATED_FACTS });
    const shown = withinBudget(distinct([...related, ...newest]));
    const found = await this.ask(shown);
    // "I moved to Berlin" shares no word with "User lives in Paris", but the fact drawn from it does.
    const rivals: MemoryEntry[] = [];
    for (const change of found.changes) {
      if (change.action !== "add") continue;
      const query = change.content.replace(/^(the )?user\b/i, "");
      rivals.push(...(await memory.search(query, { filter: FACTS, limit: RIVALS_PER_FACT })));
    }
    const withRivals = distinct([...shown, ...rivals]);
    return withRivals.length === shown.length ? found : this.ask(withRivals);
  }

  private async ask(knownFacts: MemoryEntry[]): Promise<Findings> {
    const { turn, assistantQuestion } = this;
    // A weak model can write without end, and the user's later turns wait for this one.
    const overdue = AbortSignal.timeout(LIMITS.extractionMs);
    const signal = AbortSignal.any([this.signal, overdue]);
    const { target, options, timeZone, generate } = this.config;
    const evidence: Evidence = {
      at: localTime(turn.at, timeZone),
      knownFacts,
      assistantQuestion,
      userMessage: turn.userText,
    };
    const prompt = promptFor(evidence, options.instructions);
    let messages = prompt;
    for (let attempt = 1; ; attempt++) {
      try {
        const { message, finish, usage } = await generate({
          target: memoryTargetOf(target, options),
          purpose: "memory",
          messages,
          outputSchema: OPERATIONS_SCHEMA,
          idSeed: deriveId(turn.sessionId, turn.turnId),
          signal,
        });
        this.usage = addUsage(this.usage, usage);
        if (finish === "refusal") throw unusable("it refused");
        const { changes, dropped } = readChanges(message.content ?? "", evidence);
        return { changes: withoutRepeats(changes, knownFacts), dropped };
      } catch (error) {
        if (overdue.aborted) throw unusable(`it did not end within ${LIMITS.extractionMs / 60_000} minutes`);
        if (!(error instanceof ModelError)) throw error;
        const waitMs = RETRY_DELAYS_MS[attempt - 1];
        if (error.kind === "transient" && waitMs) await delay(error.retryAfterMs ?? waitMs, undefined, { signal });
        else if (error.kind === "mistake" && attempt < MAX_MISTAKES) {
          messages = [...prompt, { role: "user", content: `${error.message}\nReply again, as the schema asks.` }];
        } else throw error;
      }
    }
  }
}
