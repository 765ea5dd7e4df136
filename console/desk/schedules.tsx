import { Pause, Pencil, Play, Plus, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { preview } from "../../conversation/text.js";
import type { ScheduleInfo } from "../../server/api-types.js";
import { OUTCOMES } from "../chat/turn-footer.js";
import { formatTime } from "../format.js";
import { ActButton } from "../parts/act-button.js";
import { AssistantField } from "../parts/assistant-field.js";
import { type Ask, Dialog, useDialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { usePages } from "../parts/pages.js";
import { isOperator } from "../state/account.js";
import { exists, path, send } from "../state/api.js";
import { linkTo } from "../state/location.js";
import { confirm, ID_TAKEN } from "../state/notices.js";
import { beat } from "../state/use-loaded.js";
import { Screen, type ScreenProps } from "./screen.js";

const SKIPS = {
  overlap: "the run before had not ended",
  missed: "it was too late",
  closed: "its session is closed",
  queue_full: "too many messages were waiting",
};

function ScheduleDialog({ old, onClose }: { old?: ScheduleInfo; onClose: () => void }): VNode {
  async function save(fields: Record<string, string>): Promise<void> {
    const filled = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
    const emptied = { sessionId: null, userId: null, timeZone: "UTC" };
    if (old) return send("PATCH", path`/schedules/${old.id}`, { ...emptied, ...filled });
    if (await exists(path`/schedules/${fields.id ?? ""}`)) throw new Error(ID_TAKEN);
    await send("POST", "/schedules", filled);
  }
  return (
    <Dialog title={old ? `Edit ${old.id}` : "New schedule"} action="Save" onSubmit={save} onClose={onClose}>
      {!old && (
        <label>
          Id <input name="id" autocomplete="off" required />
        </label>
      )}
      <div class="pair">
        <label>
          When <input name="cron" placeholder="0 9 * * 1-5" defaultValue={old?.cron} required />
        </label>
        <label>
          Time zone{" "}
          <input name="timeZone" defaultValue={old?.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone} />
        </label>
      </div>
      <small>A cron line, “@daily” or “@every 90m”.</small>
      <AssistantField initial={old?.assistant} />
      <label>
        Message <textarea name="text" rows={3} defaultValue={old?.text} required />
      </label>
      <div class="pair">
        <label>
          Session <input name="sessionId" placeholder="New each time" defaultValue={old?.sessionId} />
        </label>
        <label>
          User <input name="userId" placeholder="Optional" defaultValue={old?.userId} />
        </label>
      </div>
    </Dialog>
  );
}

function Schedule({ schedule, ask }: { schedule: ScheduleInfo; ask: Ask }): VNode {
  const { id, cron, timeZone, assistant, text, userId, reminder, paused, nextAt, lastRun, lastSkip } = schedule;
  const target = path`/schedules/${id}`;
  const toggle = paused ? "resume" : "pause";
  function remove(): void {
    ask((onClose) => (
      <Dialog
        title={`Delete ${id}?`}
        action="Delete"
        isDangerous
        onSubmit={() => send("DELETE", target)}
        onClose={onClose}
      >
        <p>It starts no more runs. Its sessions stay.</p>
      </Dialog>
    ));
  }
  return (
    <article class="card item" aria-label={id}>
      <header>
        <h2>{id}</h2>
        {reminder && <span class="badge">reminder</span>}
        {paused && <span class="badge waiting">paused</span>}
      </header>
      <p dir="auto">{preview(text, 300)}</p>
      <small>
        <code>{cron}</code> in {timeZone} · {assistant}
        {userId && ` · user ${userId}`}
        {nextAt && !paused && ` · next ${formatTime(nextAt)}, your time`}
      </small>
      {lastRun && (
        <small>
          Last run <a href={linkTo(lastRun.sessionId)}>{formatTime(lastRun.at)}</a>:{" "}
          <span class={lastRun.error && "bad"}>
            {lastRun.outcome ? OUTCOMES[lastRun.outcome].toLowerCase() : lastRun.status}
          </span>
        </small>
      )}
      {lastSkip && (
        <small>
          Skipped {formatTime(lastSkip.at)}, since {SKIPS[lastSkip.reason]}
        </small>
      )}
      <div class="actions">
        {isOperator.value && !reminder && (
          <IconButton
            icon={Pencil}
            label={`Edit ${id}`}
            onClick={() => ask((onClose) => <ScheduleDialog old={schedule} onClose={onClose} />)}
          />
        )}
        <IconButton icon={Trash2} label={`Delete ${id}`} onClick={remove} />
        <ActButton act={`${toggle} ${id}`} class="brief" run={() => send("POST", `${target}/${toggle}`)}>
          {paused ? <Play /> : <Pause />} <span>{paused ? "Resume" : "Pause"}</span>
        </ActButton>
        {isOperator.value && (
          <ActButton
            act={`trigger ${id}`}
            run={() => send("POST", `${target}/trigger`).then(() => confirm(`${id} has started a run.`))}
          >
            Run now
          </ActButton>
        )}
      </div>
    </article>
  );
}

export function Schedules({ menu }: ScreenProps): VNode {
  const { items, footer } = usePages<ScheduleInfo>("/schedules?limit=30", beat.value);
  const [dialog, ask] = useDialog();
  const add = isOperator.value && (
    <button type="button" onClick={() => ask((onClose) => <ScheduleDialog onClose={onClose} />)}>
      <Plus /> New schedule
    </button>
  );
  return (
    <Screen menu={menu} title="Schedules" tools={add}>
      {items?.length === 0 && (
        <p class="hint">A schedule sends an assistant a message at set times. There are none yet.</p>
      )}
      {items?.map((schedule) => (
        <Schedule key={schedule.id} schedule={schedule} ask={ask} />
      ))}
      {footer}
      {dialog}
    </Screen>
  );
}
