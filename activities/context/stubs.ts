// Old tool results give way to stubs. Which ones follows from the messages alone, read in order, so nothing is stored:
// every worker, a fork and a rewound session come to the same prompt.
import { attachmentsOf, type StoredMessage } from "../../conversation/message.js";
import { stubOf } from "../../conversation/stub.js";
import { weighMessage } from "../../conversation/tokens.js";
import type { Entry } from "../step/context-cache.js";
import { wholeMessages } from "./clip.js";

/**
 * Shares of the room for messages. Once they fill `full`, all results but the newest `kept` become stubs, provided that
 * this frees `batch`. Each batch breaks the provider's cache, so they must be few.
 */
const SHARES = { full: 0.7, kept: 0.15, batch: 0.15 };
/** A smaller result would gain too little over its stub. */
const LEAST_TOKENS = 200;

export interface StubRules {
  /** The tokens that messages may take before they are summarised. */
  room: number;
  /** Tools whose results stay. */
  except: string[];
}

/** The stubs that follow from their stored message alone. Like `wholeMessages`, by identity. */
export const plainStubs: WeakSet<StoredMessage> = new WeakSet();

/** Prepares a result's stub, if it may get one. An image could not be opened again, so its result stays. */
export function withStub(entry: Entry, tool: string, { except }: StubRules): Entry {
  const { message, tokens } = entry;
  if (tokens < LEAST_TOKENS || except.includes(tool) || attachmentsOf(message.content).length > 0) return entry;
  const short = { ...message, content: stubOf(entry.position, message.content, tool) } as StoredMessage;
  if (wholeMessages.has(message)) plainStubs.add(short);
  return { ...entry, stub: { message: short, tokens: weighMessage(short) } };
}

/** A growing list of entries, in which results become stubs as the room fills. */
export class StubbedEntries {
  readonly entries: Entry[] = [];
  tokens = 0;
  /** The places of the results that could still become stubs. */
  private whole: number[] = [];
  private wholeTokens = 0;

  constructor(
    earlier: Entry[],
    private readonly room: number,
  ) {
    for (const entry of earlier) this.push(entry);
  }

  /** The model has not read this step's results yet, so they stay. Returns whether older ones became stubs. */
  addStep(step: Entry[]): boolean {
    const older = this.whole.length;
    for (const entry of step) this.push(entry);
    const [full, kept, batch] = [SHARES.full * this.room, SHARES.kept * this.room, SHARES.batch * this.room];
    if (this.tokens <= full || this.wholeTokens <= kept + batch) return false;

    const stubs = new Map<number, Entry>();
    let [left, freed] = [this.wholeTokens, 0];
    for (const place of this.whole.slice(0, older)) {
      const { stub, ...entry } = this.entries[place] as Entry;
      if (left <= kept || !stub) break;
      stubs.set(place, { ...entry, ...stub, clipped: true, wholeTokens: entry.tokens });
      [left, freed] = [left - entry.tokens, freed + entry.tokens - stub.tokens];
    }
    if (freed < batch) return false;
    for (const [place, stub] of stubs) this.entries[place] = stub;
    [this.whole, this.wholeTokens, this.tokens] = [this.whole.slice(stubs.size), left, this.tokens - freed];
    return true;
  }

  private push(entry: Entry): void {
    if (entry.stub) {
      this.whole.push(this.entries.length);
      this.wholeTokens += entry.tokens;
    }
    this.entries.push(entry);
    this.tokens += entry.tokens;
  }
}
