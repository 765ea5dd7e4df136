// While a caller waits for a turn, its own schema checks each reply before the worker stores it. The worker's half is
// activities/turn/ask-sender.ts.

import { isDeepStrictEqual } from "node:util";
import { parseExact } from "../conversation/exact-json.js";
import { type StandardSchema, toJsonSchema } from "../conversation/schema/json-schema.js";
import { type Parsed, parseValue } from "../conversation/schema/parse-value.js";
import { redactCredentials, redactorFor } from "../conversation/secrets.js";
import { preview } from "../conversation/text.js";
import { findTurn, isOpen, readReplyCheck, type TurnProgress, updateTurn } from "../prisma/store/turns.js";
import { messageOf } from "../protocol/errors.js";
import type { SessionLink } from "./session-link.js";
import { Watch } from "./watch.js";

const QUIET_MS = 2000;
const FAULT_LENGTH = 4000;

export class ReplyChecker {
  private last: { json: string; parsed: Promise<Parsed> } | undefined;
  private waiters = 0;
  private stop = new AbortController();
  private checking: Promise<void> = Promise.resolve();

  constructor(
    private readonly session: SessionLink,
    private readonly turnId: string,
    private readonly schema: StandardSchema,
  ) {}

  /** A reply that was checked is not parsed again, since a refinement may be slow or give another answer. */
  parse(json: string): Promise<Parsed> {
    if (this.last?.json !== json) {
      const parse = async (): Promise<Parsed> => parseValue(this.schema, parseExact(json));
      this.last = {
        json,
        parsed: parse().catch((error: unknown) => ({
          fault: redactCredentials(redactorFor(process.env)(messageOf(error))),
        })),
      };
    }
    return this.last.parsed;
  }

  /** Checks replies until this is disposed. Nothing here fails the wait: without a verdict the worker goes on. */
  whileWaiting(): Disposable {
    if (this.waiters++ === 0) {
      this.stop = new AbortController();
      const { signal } = this.stop;
      this.checking = this.checking.then(() => this.check(signal)).catch(() => {});
    }
    return { [Symbol.dispose]: () => void (--this.waiters === 0 && this.stop.abort()) };
  }

  private async check(stop: AbortSignal): Promise<void> {
    using watch = new Watch(this.session, stop);
    const turn = await watch.read((scope) => findTurn(scope, this.turnId));
    // A reader with some other schema has no say in the turn.
    if (!turn || !isDeepStrictEqual(turn.options?.schema, toJsonSchema(this.schema))) return;
    try {
      for (;;) {
        const { cursor, status, progress } = await watch.read((scope) => readReplyCheck(scope, this.turnId));
        if (!status || !isOpen({ status })) return;
        if (!progress?.senderWaits) await this.note(() => ({ senderWaits: true }));
        if (progress?.offer && !progress.offer.verdict) await this.answer(progress.offer);
        await this.session.link.db.changes.wait(this.session.key.sessionId, cursor, QUIET_MS, stop);
      }
    } catch {
      const { status } = await this.session.read((scope) => readReplyCheck(scope, this.turnId));
      if (status && isOpen({ status })) await this.note(() => ({ senderWaits: undefined }));
    }
  }

  private async answer({ id, json }: NonNullable<TurnProgress["offer"]>): Promise<void> {
    const parsed = await this.parse(json);
    const verdict = "fault" in parsed ? { fault: `${preview(parsed.fault, FAULT_LENGTH)}.` } : {};
    await this.note(({ offer }) => (offer?.id === id && !offer.verdict ? { offer: { id, json: "", verdict } } : {}));
  }

  private note(change: (progress: TurnProgress) => TurnProgress): Promise<void> {
    return this.session.write(async (tx) => {
      const turn = await findTurn(tx, this.turnId);
      if (!turn || !isOpen(turn)) return;
      await updateTurn(tx, turn, { progress: { ...turn.progress, ...change(turn.progress ?? {}) } });
      // Wakes the worker that waits for a verdict.
      if (turn.progress?.offer) tx.advance();
    });
  }
}
