// Providers rarely say what in a request they rejected, so halves are sent by themselves until it shows.
import type { ContentPart } from "../../conversation/message.js";
import { addUsage } from "../../conversation/usage.js";
import type { ModelError } from "../../models/types.js";
import { NO_USAGE, type Usage } from "../../protocol/usage.js";
import type { ModelAttempt } from "../step/model-attempt.js";
import { askModel } from "./ask-model.js";

/** After this many, whatever is still in doubt is withheld. */
const MOST_PROBES = 24;
const PROBE = "Reply with the word OK.";

export interface SuspectRules<T> {
  partsOf(suspects: T[]): ContentPart[];
  isRefusal(error: ModelError): boolean;
  /** What is to blame when each half is taken by itself, and the two together are not. */
  whenBothPass(older: T[]): T[];
}

export class CulpritSearch<T> {
  usage: Usage = NO_USAGE;
  private probes = 0;

  constructor(
    private readonly attempt: ModelAttempt,
    private readonly rules: SuspectRules<T>,
  ) {}

  /** `suspects` are known to be refused together. */
  async culpritsAmong(suspects: T[]): Promise<T[]> {
    if (suspects.length === 1 || this.probes >= MOST_PROBES) return suspects;
    const middle = Math.floor(suspects.length / 2);
    const culprits: T[] = [];
    for (const half of [suspects.slice(0, middle), suspects.slice(middle)]) {
      if (await this.isRefused(half)) culprits.push(...(await this.culpritsAmong(half)));
    }
    return culprits.length > 0 ? culprits : this.rules.whenBothPass(suspects.slice(0, middle));
  }

  async isRefused(suspects: T[]): Promise<boolean> {
    this.probes++;
    const content = [{ type: "text", text: PROBE } as const, ...this.rules.partsOf(suspects)];
    const answer = await askModel(this.attempt, { purpose: "turn", messages: [{ role: "user", content }] });
    if (answer.type === "rejected") return this.rules.isRefusal(answer.error);
    if (answer.generation) this.usage = addUsage(this.usage, answer.generation.usage);
    return false;
  }
}

export async function takesShortRequest(attempt: ModelAttempt): Promise<boolean> {
  const search = new CulpritSearch(attempt, { partsOf: () => [], isRefusal: () => true, whenBothPass: () => [] });
  const isRefused = await search.isRefused([]);
  await attempt.scope.write((tx, turn) => tx.spend(turn, search.usage));
  return !isRefused;
}
