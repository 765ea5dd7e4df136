// Sets a daily schedule whose time is a moment away, and follows its first run.
import { setTimeout as delay } from "node:timers/promises";
import type { Client, Session, SessionEvent } from "everloop/client";

export const TASK = "Write today's report on Norway.";
const SOON_MS = 2000;

async function scheduleSoon(client: Client, id: string): Promise<void> {
  const soon = new Date(Date.now() + SOON_MS);
  // Yours would be "0 7 * * MON-FRI", with a timeZone.
  const cron = `${soon.getUTCSeconds()} ${soon.getUTCMinutes()} ${soon.getUTCHours()} * * *`;
  const { nextAt = "", lastRun } = await client.schedule(id, { cron, assistant: "analyst", text: TASK });
  // On a busy machine that time may have passed already.
  if (!lastRun && Date.parse(nextAt) > soon.getTime()) await scheduleSoon(client, id);
}

/** Resolves to the run's session once all of its work is done. */
export async function playMorning(client: Client, id: string, show: (event: SessionEvent) => void): Promise<Session> {
  await scheduleSoon(client, id);
  let run = (await client.getSchedule(id)).lastRun;
  for (; !run; run = (await client.getSchedule(id)).lastRun) await delay(200);

  const session = await client.getSession(run.sessionId);
  // Each background result opens a turn, unless it finds one running.
  const open = new Set<string>();
  for await (const event of session.events()) {
    show(event);
    if (event.type === "message.received") open.add(event.turnId);
    if (event.type === "background.started") open.add(event.call.id);
    if (event.type === "background.finished") open.delete(event.call.id);
    if (event.type === "message.joined") open.delete(event.messageId);
    if (event.type === "turn.failed") await session.turn(event.turnId).result();
    if (event.type === "turn.finished" && open.delete(event.turnId) && open.size === 0) break;
  }
  return session;
}
