// What plain chat, with no tools, asks of the database.
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Database from "better-sqlite3";
import { type Assistant, createAssistant, startEverloop } from "everloop";
import { connect } from "everloop/client";
import { type ScriptedModel, says, startScriptedModel } from "everloop/testing";
import { countRoundTrips } from "../counting-proxy.ts";
import { type Bench, Rig } from "../rig.ts";
import { median, times } from "../statistics.ts";
import { MODEL, proseFor, SYSTEM_MESSAGE } from "../work.ts";

export interface ChatFigures {
  roundTrips: number;
  /** Of all idle readers together. */
  idleRoundTripsPerSecond: number;
  /** The database's growth, against the text of messages and replies. */
  stored: number;
  storedWithMemory: number;
}

const LENGTHS = { message: 200, reply: 1000 };
const COUNTED_TURNS = 21;

function assistantOn({ provider }: ScriptedModel, memory: boolean): Assistant {
  return createAssistant({ name: "chat", model: MODEL, provider, systemMessage: SYSTEM_MESSAGE, memory });
}

function sizeOf(path: string): number {
  const db = new Database(path, { readonly: true });
  try {
    return Number(db.pragma("page_count", { simple: true })) * Number(db.pragma("page_size", { simple: true }));
  } finally {
    db.close();
  }
}

export async function chat(bench: Bench): Promise<{ everloop?: ChatFigures }> {
  if (!bench.names.includes("everloop") || !bench.names.includes("everloop-postgres")) return {};
  const { sessions, turns, readers, watchMs } = bench.sizes.chat;
  await using rig = new Rig(bench);
  let replies = 0;
  await using model = await startScriptedModel(() => says(proseFor(`Reply ${replies++}.`, LENGTHS.reply)));
  const place = { home: rig.folder, temporal: { address: await rig.temporalAddress("tuned") } };

  async function stored(memory: boolean): Promise<number> {
    const [name, assistant] = [`stored-${memory}`, assistantOn(model, memory)];
    const databaseUrl = join(rig.folder, `${name}.db`);
    const app = await startEverloop({ ...place, databaseUrl, taskQueue: name, assistants: [assistant] });
    const before = sizeOf(databaseUrl);
    for (let index = 0; index < sessions; index++) {
      const session = await app.startSession(assistant, `${name}-${index}`);
      for (let turn = 0; turn < turns; turn++)
        await session.processMessage(proseFor(`${index}.${turn}`, LENGTHS.message));
    }
    await app.close();
    return (sizeOf(databaseUrl) - before) / (sessions * turns * (LENGTHS.message + LENGTHS.reply));
  }

  const url = await rig.database("chat");
  using proxy = await countRoundTrips(url);
  const onPostgres = { ...place, databaseUrl: proxy.url, taskQueue: "chat" };

  async function roundTrips(): Promise<number> {
    const assistant = assistantOn(model, false);
    await using app = await startEverloop({ ...onPostgres, assistants: [assistant] });
    const session = await app.startSession(assistant, "counted");
    const counts: number[] = [];
    for (let turn = 0; turn < COUNTED_TURNS; turn++) {
      const before = proxy.roundTrips;
      await session.processMessage(proseFor(`${turn}`, LENGTHS.message));
      counts.push(proxy.roundTrips - before);
    }
    return median(counts);
  }

  async function idleRoundTripsPerSecond(): Promise<number> {
    await using client = await connect(onPostgres);
    const idle = await Promise.all(times(readers, (index) => client.startSession("chat", `read-${index}`)));
    // They end when the client closes.
    for (const session of idle)
      session
        .events()
        [Symbol.asyncIterator]()
        .next()
        .catch(() => {});
    await delay(watchMs / 4);
    const before = proxy.roundTrips;
    await delay(watchMs);
    return (proxy.roundTrips - before) / (watchMs / 1000);
  }

  return {
    everloop: {
      roundTrips: await roundTrips(),
      idleRoundTripsPerSecond: await idleRoundTripsPerSecond(),
      stored: await stored(false),
      storedWithMemory: await stored(true),
    },
  };
}
