import type { Site } from "../prisma/memory/term-index.js";

/** How well entries and whole conversations match a query by one measure, before their context counts. */
export class Matches {
  /** By key. */
  readonly entries = new Map<number, { site: Site; score: number }>();
  /** By thread. */
  readonly conversations = new Map<number, number>();

  /** Keeps the better of this score and an earlier one. */
  raise(site: Site, score: number): void {
    if (score > (this.entries.get(site[0])?.score ?? 0)) this.entries.set(site[0], { site, score });
  }

  raiseConversation(thread: number, score: number): void {
    this.conversations.set(thread, Math.max(score, this.conversations.get(thread) ?? 0));
  }

  add(other: Matches): void {
    for (const [key, match] of other.entries) {
      const known = this.entries.get(key);
      if (known) known.score += match.score;
      else this.entries.set(key, match);
    }
    for (const [thread, score] of other.conversations) {
      this.conversations.set(thread, score + (this.conversations.get(thread) ?? 0));
    }
  }

  get bestScore(): number {
    let best = 0;
    for (const { score } of this.entries.values()) best = Math.max(best, score);
    return best;
  }
}
