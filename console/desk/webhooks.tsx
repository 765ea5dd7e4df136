// The outbox: the events that each webhook and handler has yet to hear.
import { RotateCw, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import type { Delivery, SubscriberInfo } from "../../server/api-types.js";
import { counted, formatTime } from "../format.js";
import { ActButton } from "../parts/act-button.js";
import { type Ask, Dialog, useDialog } from "../parts/dialog.js";
import { IconButton } from "../parts/icon-button.js";
import { usePages } from "../parts/pages.js";
import { Problem } from "../parts/problem.js";
import { path, send } from "../state/api.js";
import { linkTo } from "../state/location.js";
import { confirm } from "../state/notices.js";
import { beat, usePolled } from "../state/use-loaded.js";
import { Screen, type ScreenProps } from "./screen.js";

type Filter = { id?: string; status?: "failed" };

function Backlog({ name, failed, ask }: SubscriberInfo & { ask: Ask }): VNode {
  const target = path`/outbox/${name}`;
  const { items, footer } = usePages<Delivery>(`${target}?limit=10`, beat.value);
  async function resend(filter: Filter): Promise<void> {
    const { count } = await send<{ count: number }>("POST", `${target}/resend`, filter);
    confirm(`${counted(count, "event")} will be sent again.`);
  }
  function discard(what: string, filter: Filter): void {
    ask((onClose) => (
      <Dialog
        title={`Discard ${what}?`}
        action="Discard"
        isDangerous
        onSubmit={() => send("POST", `${target}/discard`, filter)}
        onClose={onClose}
      >
        <p>{name} will never be told.</p>
      </Dialog>
    ));
  }
  if (!items) return footer;
  return (
    <>
      <ul class="deliveries">
        {items.map(({ id, type, sessionId, status, failures, error, retryAt, createdAt }) => (
          <li key={id}>
            <div>
              <code>{type}</code> <span class={`badge ${status === "failed" ? "failed" : "waiting"}`}>{status}</span>
              <small>
                <a href={linkTo(sessionId)}>{sessionId}</a> · {formatTime(createdAt)}
                {failures > 0 && ` · ${counted(failures, "failure")}`}
                {retryAt && status === "pending" && ` · next try ${formatTime(retryAt)}`}
              </small>
              {error && <small class="bad">{error}</small>}
            </div>
            <ActButton act={`resend ${name} ${id}`} class="quiet brief" run={() => resend({ id })}>
              <RotateCw /> <span>Resend</span>
            </ActButton>
            <IconButton
              icon={Trash2}
              label="Discard this event"
              onClick={() => discard(`${type} of ${sessionId}`, { id })}
            />
          </li>
        ))}
      </ul>
      {footer}
      <div class="actions">
        {failed > 0 && (
          <button type="button" onClick={() => discard("all failed events", { status: "failed" })}>
            Discard failed
          </button>
        )}
        <ActButton act={`resend ${name}`} run={() => resend({})}>
          Resend all
        </ActButton>
      </div>
    </>
  );
}

export function Webhooks({ menu }: ScreenProps): VNode {
  const { value, failure } = usePolled<{ subscribers: SubscriberInfo[] }>("/outbox");
  const [dialog, ask] = useDialog();
  return (
    <Screen menu={menu} title="Webhooks">
      <Problem text={failure} />
      {value?.subscribers.length === 0 && <p class="hint">No worker has a webhook or an event handler.</p>}
      {value?.subscribers.map((subscriber) => {
        const { name, events, missing, pending, failed } = subscriber;
        return (
          <article key={name} class="card item" aria-label={name}>
            <header>
              <h2>{name}</h2>
              {pending > 0 && <span class="badge waiting">{pending} pending</span>}
              {failed > 0 && <span class="badge failed">{failed} failed</span>}
              {pending + failed === 0 && <span class="badge running">nothing undelivered</span>}
            </header>
            <small>{events.join(", ")}</small>
            {missing.length > 0 && <p class="note warn">No running worker delivers {missing.join(", ")}.</p>}
            {pending + failed > 0 && <Backlog {...subscriber} ask={ask} />}
          </article>
        );
      })}
      {dialog}
    </Screen>
  );
}
