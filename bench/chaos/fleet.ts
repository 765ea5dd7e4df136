// `npm run chaos:fleet [-- sessions]`: three workers on PostgreSQL take ten turns in each of 100 sessions while things break.
import { EventEmitter, once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { says } from "everloop/testing";
import { Client } from "../../dist/client/client.js";
import { compareEffects } from "../../dist/testing/crash/effects.js";
import { repeatedRuns } from "../../dist/testing/crash/evidence.js";
import { checkInvariants } from "../../dist/testing/crash/invariants.js";
import type { Note } from "../../dist/testing/crash/notes.js";
import { Stage } from "../../dist/testing/crash/stage.js";
import { Witness } from "../../dist/testing/crash/witness.js";
import { shop } from "../../test/crash/shop.js";
import { Customer, refusals, TURNS_EACH } from "./customer.js";
import { seconds, spread } from "./figures.js";
import { doMischief, holdSlots, withNeighbour } from "./neighbour.js";
import { requirePostgres } from "./postgres.js";
import { Workers } from "./workers.js";

const SESSIONS = Number(process.argv[2] ?? 100);
const WORKERS = 3;
/** Few enough that the hostile neighbour can ask for them all. */
const SLOTS_EACH = Math.max(40, SESSIONS);
const OUTAGE_MS = 3000;
const LIMIT_MS = 20 * 60_000;

const world = mkdtempSync(join(tmpdir(), "everloop-chaos-"));
process.once("exit", () => rmSync(world, { recursive: true, force: true }));
setTimeout(() => {
  throw new Error(`The run had not ended after ${seconds(LIMIT_MS)}.`);
}, LIMIT_MS).unref();

const postgres = await requirePostgres();
const { app, env, setUp, model, effects } = withNeighbour(shop(world));
const stage = await Stage.open({
  ...{
    app,
    env: { ...env, EVERLOOP_CONCURRENCY: `${SLOTS_EACH}` },
    setUp,
    faults: ["restartTemporal"],
    postgresUrl: postgres.url,
  },
  model(request) {
    const reply = model(request);
    // Slow enough that faults fall in the middle of streams.
    return { ...(typeof reply === "string" ? says(reply) : reply), chunkDelayMs: 100 };
  },
});
const notes: Note[] = [];
stage.onNote = (note) => void notes.push(note);
const workers = await Workers.start(stage, WORKERS);

const unwatched = new Client(stage.link);

const faults = {
  kill: () => workers.replaceOldest("SIGKILL"),
  "rolling restart": () => workers.replaceOldest("SIGTERM"),
  async "PostgreSQL restart"(): Promise<void> {
    postgres.stop();
    await delay(OUTAGE_MS);
    postgres.start();
  },
  async "Temporal restart"(): Promise<void> {
    await stage.temporal.kill();
    await delay(OUTAGE_MS);
    await stage.temporal.start();
  },
  async "Temporal's data lost"(): Promise<void> {
    await stage.temporal.kill();
    stage.temporal.deleteData();
    await stage.temporal.start();
  },
  "hostile neighbour": () => doMischief(unwatched, "fleet", { stall: true }),
};
/** One for each round of turns. The rolling restart takes a round for each worker. */
const SCHEDULE: (keyof typeof faults)[] = [
  ...(["kill", "hostile neighbour", "rolling restart", "rolling restart", "rolling restart"] as const),
  ...(["kill", "PostgreSQL restart", "Temporal restart", "Temporal's data lost", "kill"] as const),
];

const witness = new Witness(stage.link, "fleet");
const run = stage.runOf("fleet", witness);
const started = Date.now();
const customers = await Promise.all(Array.from({ length: SESSIONS }, (_, number) => Customer.arrive(run, number)));
const turnTimes: number[] = [];
const progress = new EventEmitter();

/** Every customer takes a turn. When a quarter of them have their answer, the fault strikes the rest. */
async function playRound(round: number, fault: keyof typeof faults): Promise<void> {
  const held = fault === "hostile neighbour" ? await holdSlots(unwatched, "fleet", WORKERS * SLOTS_EACH + 10) : [];
  const [began, before] = [Date.now(), turnTimes.length];
  const turns = Promise.all(
    customers.map(async (customer) => {
      await customer.takeTurn(round);
      turnTimes.push(Date.now() - began);
      progress.emit("turn");
    }),
  );
  while (turnTimes.length - before < SESSIONS / 4) await Promise.race([once(progress, "turn"), turns]);
  const [struck, open] = [Date.now(), SESSIONS - (turnTimes.length - before)];
  const [, recoveryMs] = await Promise.all([faults[fault](), turns.then(() => Date.now() - struck)]);
  console.log(`${fault} with ${open} turns under way: all answered ${seconds(recoveryMs)} later`);
  await Promise.all(held.map((turn) => turn.cancel()));
}

async function playRounds(): Promise<void> {
  for (const [round, fault] of SCHEDULE.entries()) await playRound(round, fault);
  await witness.untilQuiet();
}

try {
  await Promise.race([playRounds(), workers.crashed]);
  const sessions = await witness.evidence();
  const violations = checkInvariants({
    sessions,
    notes,
    rejected: stage.model.rejected.map(({ request }) => request),
    heard: stage.heard,
    leaks: [],
  });
  for (const { id, effects: expected } of customers) {
    const own = {
      sessions: sessions.filter(({ record }) => record.id === id),
      notes,
      rejected: [],
      heard: [],
      leaks: [],
    };
    violations.push(...compareEffects(expected, await effects({ ...run, id }), own));
  }

  const events = sessions.flatMap((session) => session.events);
  const count = (type: string): number => events.filter((event) => event.type === type).length;
  const failed = sessions.flatMap(({ turns }) => turns).filter(({ status }) => status === "failed").length;
  const cut = sessions.flatMap(({ steps }) => steps).filter(({ crashes }) => crashes > 0).length;
  console.log(`
${count("turn.finished")} turns over ${sessions.length} sessions in ${seconds(Date.now() - started)}, load ${loadavg()[1]?.toFixed(0)}.
Turn time: ${spread(turnTimes)}.
Tool calls: ${count("tool.finished")}. Steers: ${count("message.joined")}. Summaries: ${count("context.compacted")}. Memory updates: ${count("memory.updated")}.
Steps cut off and taken over: ${cut}. Streams reset: ${count("text.reset")}. Tools run again: ${repeatedRuns(notes).length}.
Client calls refused during an outage and made again: ${refusals.count}.
Failed turns: ${failed}. Broken invariants: ${violations.length}.`);
  for (const { invariant, detail } of violations) console.log(`- ${invariant}: ${detail}`);
  if (failed > 0 || violations.length > 0 || count("turn.finished") !== SESSIONS * TURNS_EACH) process.exitCode = 1;
} finally {
  await witness.close();
  await stage.close();
}
