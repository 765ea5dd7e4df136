// All that the public API shows of what is stored. It needs no worker, and changes nothing.
import type { Client, Session, SessionEvent } from "everloop";

const asJson = <T>(value: T): T => JSON.parse(JSON.stringify(value));

export async function readSession(session: Session) {
  const turns = [];
  for (const info of await session.turns({ limit: 1000 })) {
    const turn = session.turn(info.id);
    turns.push({ info, steps: await turn.steps(), events: await turn.pastEvents() });
  }
  return asJson({
    info: await session.info(),
    history: await session.getHistory(),
    entries: await session.historyPage({ limit: 1000 }),
    env: await session.getEnv(),
    loop: await session.loopState(),
    turns,
  });
}

export function delegatesIn(events: SessionEvent[]) {
  return events.flatMap((event) => (event.type === "delegate.started" ? [event.sessionId] : []));
}

export async function readEverything(client: Client) {
  const list = await client.listSessions({ limit: 100 });
  const sessions: Record<string, Awaited<ReturnType<typeof readSession>>> = {};
  const ids = list.map(({ id }) => id);
  for (const id of ids) {
    const read = await readSession(await client.getSession(id));
    sessions[id] = read;
    ids.push(...delegatesIn(read.turns.flatMap(({ events }) => events)));
  }
  const memory = client.memory("ada");
  const entries = await memory.list();
  const versions = await Promise.all(entries.map(({ id }) => memory.history(id)));
  return asJson({ list, sessions, memory: { entries, versions } });
}
