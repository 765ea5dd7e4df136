// Messages on their way. Each is kept until the server has it, under an id that makes sending it again safe.
import { signal } from "@preact/signals";
import type { Mode } from "../../server/api-types.js";
import { ownName } from "./account.js";
import { path, send } from "./api.js";
import type { Attached } from "./attach.js";
import { keep, keptOf, type SessionKey } from "./kept.js";
import { explain } from "./notices.js";

export interface Outgoing {
  id: string;
  writtenAt: number;
  text: string;
  files: Attached[];
  /** `reply` is what a person says in the assistant's place. */
  mode: Mode | "reply";
}

export const sending = signal<string[]>([]);
export const sendFailures = signal<Record<string, string>>({});
/** For each session the last delivery, so that messages arrive in order. It resolves to whether it worked. */
const lastDeliveries = new Map<string, Promise<boolean>>();

export function outgoingOf(session: SessionKey): Outgoing[] {
  return keptOf<Outgoing>(session, "outgoing ").sort((a, b) => a.writtenAt - b.writtenAt);
}

export function dropOutgoing(session: SessionKey, id: string): void {
  keep(session, `outgoing ${id}`, undefined);
}

function post(session: SessionKey, { id, text, files, mode }: Outgoing): Promise<void> {
  if (mode === "reply") return send("POST", path`/sessions/${session.id}/replies`, { id, text, by: ownName.value });
  return send("POST", path`/sessions/${session.id}/messages`, { id, text, files, mode });
}

/** `show` puts the stored message on the page, so that there is no moment without either. */
export function deliver(session: SessionKey, message: Outgoing, show: (id: string) => Promise<void>): void {
  const { id } = message;
  const before = lastDeliveries.get(session.id);
  keep(session, `outgoing ${id}`, message);
  sending.value = [...sending.value, id];

  async function run(): Promise<boolean> {
    const end = (): void => {
      sending.value = sending.value.filter((other) => other !== id);
    };
    try {
      if ((await before) === false) throw new Error("The message before it did not get through.");
      await post(session, message);
      void show(id).then(() => {
        dropOutgoing(session, id);
        end();
      });
      return true;
    } catch (error) {
      sendFailures.value = { ...sendFailures.value, [id]: explain(error) };
      end();
      return false;
    }
  }
  const delivery = run();
  lastDeliveries.set(session.id, delivery);
  void delivery.then(() => lastDeliveries.get(session.id) === delivery && lastDeliveries.delete(session.id));
}
