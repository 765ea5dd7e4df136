import {
  GitFork,
  ListTree,
  MessageSquareText,
  Pencil,
  RefreshCw,
  RotateCw,
  ThumbsDown,
  ThumbsUp,
  Undo2,
} from "lucide-preact";
import type { VNode } from "preact";
import { LIMITS } from "../../protocol/limits.js";
import type { Outcome, TurnInfo } from "../../server/api-types.js";
import { between, formatDuration, formatTime, formatTokens } from "../format.js";
import { ActButton } from "../parts/act-button.js";
import { CopyButton } from "../parts/copy-button.js";
import { type Ask, Dialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { isStaff, ownName } from "../state/account.js";
import { path, send } from "../state/api.js";
import { attempt, explainTurnFailure } from "../state/notices.js";
import type { SessionStore } from "../state/session-store.js";
import { RewindDialog, type RewindKind } from "./rewind-dialog.js";
import { ForkDialog } from "./session-dialogs.js";

export interface TurnActions {
  inspect(turnId: string): void;
  ask: Ask;
}

export const OUTCOMES: Record<Outcome, string> = {
  completed: "Completed",
  cancelled: "Stopped",
  refused: "Refused",
  truncated: "Cut off at the output limit",
  step_limit: "Reached the step limit",
  paused: "Kept for a person",
  budget_exceeded: "Over budget",
};

export interface FooterProps {
  store: SessionStore;
  turn: TurnInfo;
  /** Whether its message has entered the conversation. */
  hasBegun: boolean;
  /** Nothing has been said after it, and nothing waits to be. */
  isLast: boolean;
  mayRewind: boolean;
  actions: TurnActions;
}

function Feedback({ store, turn: { id, feedback }, actions }: FooterProps): VNode {
  const give = (changes: object): Promise<void> =>
    send("POST", store.base + path`/turns/${id}/feedback`, {
      score: feedback?.score,
      comment: feedback?.comment,
      ...changes,
      by: ownName.value,
    });
  function comment(): void {
    actions.ask((onClose) => (
      <Dialog title="Feedback on this answer" action="Save" onSubmit={give} onClose={onClose}>
        <label>
          Comment{" "}
          <textarea name="comment" rows={4} maxLength={LIMITS.feedbackCommentLength} defaultValue={feedback?.comment} />
        </label>
      </Dialog>
    ));
  }
  // An application may score on a scale of its own, which no thumb stands for.
  const { score } = feedback ?? {};
  return (
    <>
      <IconButton
        icon={ThumbsUp}
        label="Good answer"
        pressed={score === 1}
        onClick={() => attempt(() => give({ score: 1 }))}
      />
      <IconButton
        icon={ThumbsDown}
        label="Bad answer"
        pressed={score === -1}
        onClick={() => attempt(() => give({ score: -1 }))}
      />
      {feedback && <IconButton icon={MessageSquareText} label="Comment on this answer" onClick={comment} />}
    </>
  );
}

/** A provider reports nothing of a call that was stopped, so such a turn has used more than is known. */
function figuresOf({ outcome, usage, dueAt, createdAt }: TurnInfo, finishedAt: string): string {
  const took = formatDuration(between(dueAt ?? createdAt, finishedAt));
  if (usage.totalTokens === 0) return took;
  return `${took} · ${outcome === "cancelled" && !usage.estimated ? "at least " : ""}${formatTokens(usage)}`;
}

export function TurnFooter(props: FooterProps): VNode | null {
  const { store, turn, hasBegun, isLast, mayRewind, actions } = props;
  const { id, kind, status, outcome, error, response, dueAt, finishedAt } = turn;
  if (status === "running") return null;
  if (!finishedAt) {
    const waiting = turn.mode === "steer" ? "Joins at the next step" : "Queued";
    return (
      <footer>
        <span>{status === "scheduled" && dueAt ? `Due ${formatTime(dueAt)}` : waiting}</span>
        <ActButton act={`stop ${id}`} class="quiet" run={() => send("POST", `${store.base}/cancel`, { turnId: id })}>
          Cancel
        </ActButton>
      </footer>
    );
  }
  if (!hasBegun && outcome === "cancelled") return <footer>Cancelled. The assistant never saw this.</footer>;

  const rewind = (how: RewindKind) => (): void =>
    actions.ask((onClose) => <RewindDialog store={store} turn={turn} kind={how} onClose={onClose} />);
  const isAnswer = kind === "message" && outcome !== "paused";
  return (
    <>
      {error && (
        <div class="note bad">
          <p>
            {explainTurnFailure(error)} {isStaff.value && <small>{error.message}</small>}
          </p>
          {mayRewind && (isLast || !hasBegun) && (
            <ActButton act={`retry ${id}`} run={() => send("POST", store.base + path`/turns/${id}/retry`)}>
              <RotateCw /> Retry
            </ActButton>
          )}
        </div>
      )}
      <footer>
        {outcome && outcome !== "completed" && <span class="badge">{OUTCOMES[outcome]}</span>}
        <button type="button" class="quiet" title="Show this turn's timeline" onClick={() => actions.inspect(id)}>
          <ListTree /> {isAnswer ? figuresOf(turn, finishedAt) : formatTime(finishedAt)}
        </button>
        <span class="acts">
          {response && <CopyButton text={response} />}
          {mayRewind && isAnswer && !dueAt && (
            <IconButton icon={Pencil} label="Edit the message" onClick={rewind("edit")} />
          )}
          {mayRewind && isAnswer && <IconButton icon={RefreshCw} label="Regenerate" onClick={rewind("regenerate")} />}
          {mayRewind && <IconButton icon={Undo2} label="Take back from here" onClick={rewind("rewind")} />}
          {hasBegun && (
            <IconButton
              icon={GitFork}
              label="Fork from here"
              onClick={() => actions.ask((onClose) => <ForkDialog store={store} afterTurn={id} onClose={onClose} />)}
            />
          )}
          {isAnswer && hasBegun && <Feedback {...props} />}
        </span>
        {turn.feedback?.comment && (
          <q dir="auto" title={turn.feedback.by}>
            {turn.feedback.comment}
          </q>
        )}
      </footer>
    </>
  );
}
