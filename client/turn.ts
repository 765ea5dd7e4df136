import { z } from "zod";
import { parseExact } from "../conversation/exact-json.js";
import { isStandardSchema } from "../conversation/schema/json-schema.js";
import { validate } from "../conversation/validate.js";
import { stopTurn } from "../prisma/store/ending.js";
import { listEvents } from "../prisma/store/events.js";
import { requestCancel, requeue, updateWakeAt } from "../prisma/store/queue.js";
import { refOf, type TurnRecord } from "../prisma/store/turns.js";
import type { Secrets } from "../protocol/app-types.js";
import { EverloopError } from "../protocol/errors.js";
import type { SessionEvent } from "../protocol/events.js";
import type { Outcome, Source } from "../protocol/state.js";
import type { Usage } from "../protocol/usage.js";
import { ReplyChecker } from "./check-replies.js";
import { type FeedbackInput, giveFeedback } from "./feedback.js";
import { Handle } from "./handle.js";
import type { OutputSchema } from "./message-input.js";
import { readRequest, type SentRequest } from "./request.js";
import { type RegenerateOptions, regenerate } from "./rewind.js";
import { secretsSchema } from "./secret-box.js";
import { requireHost, requireTurn, type SessionLink } from "./session-link.js";
import { describeSteps, describeTurn, type StepInfo, type TurnInfo } from "./turn-info.js";
import { type EventOptions, type WaitOptions, Watch } from "./watch.js";

const retrySchema = z.strictObject({ secrets: secretsSchema.optional() });

export interface TurnResult<Output = unknown> {
  /** For a steer that joined a turn, that turn's id. */
  id: string;
  outcome: Outcome;
  response: string;
  /** The reply as the message's `schema` parses it. Set only when `outcome` is `completed`. */
  output: Output;
  /** The pages that hosted tools found or the reply cites, each once. */
  sources: Source[];
  usage: Usage;
}

const stepPageSchema = z.strictObject({ offset: z.int().min(0).optional() });

/** One message and its answer. Any process can hold it, at any time. Disposing it stops only its waits. */
export class Turn<Output = unknown> extends Handle {
  readonly #session: SessionLink;
  readonly #owner: AbortSignal;
  readonly #schema: OutputSchema | undefined;
  readonly #checker: ReplyChecker | undefined;

  constructor(
    readonly id: string,
    session: SessionLink,
    owner: AbortSignal,
    schema?: OutputSchema,
  ) {
    super();
    [this.#session, this.#owner, this.#schema] = [session, owner, schema];
    this.#checker = isStandardSchema(schema) ? new ReplyChecker(session, id, schema) : undefined;
  }

  /**
   * Waits for as long as it takes, through crashes and outages.
   * @example
   * const { outcome, response } = await turn.result({ signal: AbortSignal.timeout(60_000) });
   * @throws EverloopError when the turn failed.
   */
  async result({ signal }: WaitOptions = {}): Promise<TurnResult<Output>> {
    using watch = new Watch(this.#session, this.disposed, this.#owner, signal);
    using _checking = this.#checker?.whileWaiting();
    const turn = await watch.untilFinal(this.id);
    if (turn.error) throw new EverloopError(turn.error.code, turn.error.message);
    return {
      id: turn.id,
      outcome: turn.outcome as Outcome,
      response: turn.response ?? "",
      output: await this.#outputOf(turn),
      sources: turn.sources ?? [],
      usage: turn.usage,
    };
  }

  /**
   * This turn's events, from its start or after a cursor, up to `turn.finished` or `turn.failed`.
   * @example
   * for await (const event of turn.events()) {
   *   if (event.type === "text.delta") process.stdout.write(event.text);
   * }
   */
  async *events({ after, signal }: EventOptions = {}): AsyncGenerator<SessionEvent> {
    using watch = new Watch(this.#session, this.disposed, this.#owner, signal);
    using _checking = this.#checker?.whileWaiting();
    yield* watch.events(after, this.id);
  }

  /** Its events so far, without waiting. Unlike `events()`, this has the memory update that follows the reply. */
  pastEvents(): Promise<SessionEvent[]> {
    return this.#session.read(async (scope) => {
      const { id, sequence, resent } = await requireTurn(scope, this.id);
      // A retry moves a turn's sequence past the events of its first run.
      return listEvents(scope, { after: resent ? 0 : sequence - 1, turnIds: [id] });
    });
  }

  info(): Promise<TurnInfo> {
    return this.#session.read(async (scope) => describeTurn(scope, await requireTurn(scope, this.id)));
  }

  /**
   * Its model calls and tool calls so far, with their whole inputs and results. With `offset`, one page of those that
   * follow that many, which ends at `LIMITS.pageBytes` and is empty after the last.
   * @example
   * console.dir(await turn.steps(), { depth: null });
   * @throws EverloopError `TOO_LARGE` past `LIMITS.wholeReadBytes`, without an `offset`.
   */
  async steps(page: { offset?: number } = {}): Promise<StepInfo[]> {
    const { offset } = validate(stepPageSchema, page, "INVALID_ARGUMENT", "The page");
    return this.#session.read(async (scope) => describeSteps(scope, await requireTurn(scope, this.id), offset));
  }

  /** Stops this turn, whether it runs, waits in the queue or is scheduled. A turn that has ended stays as it is. */
  cancel(): Promise<void> {
    return this.#session.inOrder(async () => {
      const { id, joinedTurnId, wasOver } = await this.#session.write(async (tx) => {
        const turn = await requireTurn(tx, this.id);
        const wasOver = turn.finishedAt !== null;
        if (turn.status === "queued" || turn.status === "scheduled") await stopTurn(tx, turn, { outcome: "cancelled" });
        else await requestCancel(tx, turn.joinedTurnId ?? turn.id);
        if (turn.dueAt) await updateWakeAt(tx);
        return { ...turn, wasOver };
      });
      if (!wasOver) await this.#session.workflow.signal("cancel", { turnId: joinedTurnId ?? id });
    });
  }

  /**
   * Has a failed turn go on from its last finished step. Its secrets went when it failed, so pass them again.
   * @example
   * if ((await turn.info()).status === "failed") await turn.retry();
   * const { response } = await turn.result();
   * @throws EverloopError `TURN_NOT_RETRYABLE` when it did not fail, or when the conversation has moved on.
   */
  async retry(options: { secrets?: Secrets } = {}): Promise<this> {
    const { secrets } = validate(retrySchema, options, "INVALID_ARGUMENT", "An option of retry");
    await this.#session.inOrder(async () => {
      const turn = await this.#session.write(async (tx) => {
        const failed = await requireHost(tx, this.id);
        await requeue(tx, failed, this.#session.link.secretBox.seal(secrets));
        return failed;
      });
      await this.#session.workflow.signal("message", {
        stored: refOf(turn),
        again: true,
      });
    });
    return this;
  }

  /**
   * Answers this turn's message again, after taking back this turn and all later ones. Resolves to the new turn.
   * @example
   * const second = await session.turn("m1").regenerate();
   * console.log((await second.result()).response);
   * @throws EverloopError `TURN_NOT_FOUND` or `TURN_TAKEN_BACK`
   */
  async regenerate(options: RegenerateOptions = {}): Promise<Turn<Output>> {
    const id = await this.#session.inOrder(() => regenerate(this.#session, this.id, options));
    return new Turn(id, this.#session, this.#owner, this.#schema);
  }

  /**
   * What the model was sent at one step of this turn.
   * @example
   * const { messages, tools } = await turn.request(0);
   * @throws EverloopError `REQUEST_NOT_FOUND`
   */
  async request(step = 0): Promise<SentRequest> {
    validate(z.int32().min(0), step, "INVALID_ARGUMENT", "The step");
    return this.#session.read(async (scope, { userId }) =>
      readRequest(scope, userId, await requireHost(scope, this.id), step),
    );
  }

  /**
   * Keeps what someone thought of this turn, in the place of any earlier feedback. `info()` has it.
   * @example
   * await turn.feedback({ score: -1, comment: "It refunded the wrong order.", by: "desk 4" });
   */
  feedback(feedback: FeedbackInput): Promise<void> {
    return giveFeedback(this.#session, this.id, feedback);
  }

  async #outputOf({ structured, response }: TurnRecord): Promise<Output> {
    if (!structured) return undefined as Output;
    const json = response ?? "null";
    const parsed = (await this.#checker?.parse(json)) ?? { value: parseExact(json) };
    if ("value" in parsed) return parsed.value as Output;
    const remedy = "Wait for the result while the turn runs, and such a reply goes back to the model";
    throw new EverloopError("INVALID_OUTPUT", `The model's reply is not valid. ${parsed.fault}. ${remedy}.`);
  }
}
