import type { Session, Turn } from "../client/index.js";
import { EverloopError, messageOf } from "../protocol/errors.js";
import type { SessionEvent } from "../protocol/events.js";
import { EXIT } from "./exit-codes.js";
import { isYes, Prompter } from "./prompter.js";
import { note } from "./terminal.js";
import { TurnView } from "./turn-view.js";

type ApprovalRequest = Extract<SessionEvent, { type: "approval.requested" }>;

/** A chat on the terminal. Ctrl-C cancels the running turn; with none, or a second time, it leaves. */
class Conversation {
  private readonly leaving = new AbortController();
  private running: Promise<Turn> | undefined;

  constructor(
    private readonly session: Session,
    private readonly prompter: Prompter,
  ) {}

  async run(): Promise<void> {
    const { turn } = await this.session.state();
    if (turn) await this.follow(Promise.resolve(this.session.turn(turn.id)));
    for (;;) {
      const line = await this.prompter.next("> ", this.leaving.signal);
      if (line === undefined || /^\/(exit|quit)$/i.test(line)) return;
      if (line) await this.follow(this.session.send(line));
    }
  }

  readonly leave = (): void => this.leaving.abort();

  readonly interrupt = (): void => {
    const turn = this.running;
    this.running = undefined;
    if (turn) turn.then(({ id }) => this.session.cancel(id)).catch((error: unknown) => note(messageOf(error), "red"));
    else this.leave();
  };

  private async follow(turn: Promise<Turn>): Promise<void> {
    const view = new TurnView(true);
    this.running = turn;
    try {
      for await (const event of (await turn).events({ signal: this.leaving.signal })) {
        view.show(event);
        if (event.type === "approval.requested") await this.askForApproval(event, view);
        if (event.type === "turn.failed") throw new EverloopError(event.error.code, event.error.message);
      }
    } catch (error) {
      view.endLine();
      if (this.leaving.signal.aborted) return;
      if (!(error instanceof EverloopError)) throw error;
      note(`${error.code}: ${error.message}`, "red");
      process.exitCode = EXIT.failed;
    } finally {
      this.running = undefined;
    }
  }

  private async askForApproval(request: ApprovalRequest, view: TurnView): Promise<void> {
    // The event may hold only the start of the input, and the user must see all of what will run.
    const approval = (await this.session.state()).pendingApprovals.find(({ id }) => id === request.approval.id);
    if (!approval) return;
    view.endLine();
    note(`  ${approval.tool} asks to run with ${JSON.stringify(approval.input)}`, "yellow");

    const settled = new AbortController();
    const signal = AbortSignal.any([settled.signal, this.leaving.signal]);
    const watching = this.untilSettled(request, signal).then(
      () => settled.abort(),
      () => {},
    );
    let answer: string | undefined = "";
    while (answer === "") answer = await this.prompter.answer("  Allow it? (y, n, or a reason to refuse) ", signal);
    const isOpen = !signal.aborted;
    settled.abort();
    await watching;

    if (!isOpen) return;
    if (answer === undefined) {
      note(`  The call still waits. Decide it with "everloop approve" or "everloop deny".`);
      process.exitCode = EXIT.incomplete;
      this.leave();
    } else if (isYes(answer)) await this.session.approve(approval.id);
    else await this.session.deny(approval.id, /^no?$/i.test(answer) ? undefined : answer);
  }

  /** Someone else may decide, or the turn may end, while the question stands. */
  private async untilSettled({ approval, cursor, turnId }: ApprovalRequest, signal: AbortSignal): Promise<void> {
    for await (const event of this.session.events({ after: cursor, signal })) {
      if (event.type === "approval.decided" && event.approvalId === approval.id) return;
      if (event.turnId === turnId && (event.type === "turn.finished" || event.type === "turn.failed")) return;
    }
  }
}

export async function converse(session: Session): Promise<void> {
  using prompter = new Prompter();
  const conversation = new Conversation(session, prompter);
  process.on("SIGINT", conversation.interrupt).on("SIGTERM", conversation.leave);
  try {
    note(`Session ${session.id}, with ${session.assistant}. Ctrl-C stops a reply; Ctrl-D leaves.`);
    await conversation.run();
  } finally {
    process.off("SIGINT", conversation.interrupt).off("SIGTERM", conversation.leave);
  }
}
