import { GitFork, ListTree, RotateCw } from "lucide-preact";
import type { VNode } from "preact";
import type { Outcome, TurnInfo } from "../../server/api-types.js";
import { between, formatDuration, formatTime, formatTokens } from "../format.js";
import { CopyButton } from "../parts/copy-button.js";
import { IconButton } from "../parts/icon-button.js";
import { attempt, path, send } from "../state/api.js";

export interface TurnActions {
  inspect(turnId: string): void;
  fork(afterTurn: string): void;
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

interface Props {
  base: string;
  turn: TurnInfo;
  canFork: boolean;
  actions: TurnActions;
}

export function TurnFooter({ base, turn, canFork, actions }: Props): VNode | null {
  const { id, status, outcome, error, response, usage, dueAt, createdAt, finishedAt } = turn;
  if (status === "running") return null;
  if (!finishedAt) {
    const waiting = turn.mode === "steer" ? "Joins at the next step" : "Queued";
    return (
      <footer>
        <span>{status === "scheduled" && dueAt ? `Due ${formatTime(dueAt)}` : waiting}</span>
        <button
          type="button"
          class="quiet"
          onClick={() => attempt(() => send("POST", `${base}/cancel`, { turnId: id }))}
        >
          Cancel
        </button>
      </footer>
    );
  }
  return (
    <>
      {error && (
        <div class="note bad">
          <p>
            <code>{error.code}</code> {error.message}
          </p>
          <button type="button" onClick={() => attempt(() => send("POST", base + path`/turns/${id}/retry`))}>
            <RotateCw /> Retry
          </button>
        </div>
      )}
      <footer>
        {outcome && outcome !== "completed" && <span class="badge">{OUTCOMES[outcome]}</span>}
        <button type="button" class="quiet" title="Show this turn's timeline" onClick={() => actions.inspect(id)}>
          <ListTree /> {formatDuration(between(dueAt ?? createdAt, finishedAt))} · {formatTokens(usage)}
        </button>
        {response && <CopyButton text={response} />}
        {canFork && <IconButton icon={GitFork} label="Fork from here" onClick={() => actions.fork(id)} />}
      </footer>
    </>
  );
}
