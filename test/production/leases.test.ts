import { calls } from "everloop/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { openDatabase } from "../../prisma/database.js";
import { endLease, listLeases, renewLease } from "../../prisma/store/leases.js";
import { markOf } from "../../protocol/signals.js";
import { freeAllSteps } from "../../worker/liveness/free-steps.js";
import { Lease } from "../../worker/liveness/lease.js";
import { gate, startApp, startKillableApp, thenEcho } from "../support/app.js";
import { dialects, freshDatabaseUrl } from "../support/database.js";

const module = new URL("../fixtures/apps/trip.ts", import.meta.url);

/** Why each activity that needed more than one attempt was tried again. */
async function reasonsToRetry(app, session) {
  const { events } = await (await app.temporal()).workflow.getHandle(`session/${session.id}`).fetchHistory();
  const failures = events.flatMap((event) => event.activityTaskStartedEventAttributes?.lastFailure ?? []);
  return failures.map((failure) => failure.applicationFailureInfo?.type ?? failure.message);
}

test.for([...dialects.map((dialect) => ["SIGKILL", dialect]), ["SIGSTOP", dialects.at(-1)]])(
  "after %s, another worker frees the step before Temporal's timeout does, on %s",
  async ([signal, dialect], { skip }) => {
    skip(signal === "SIGSTOP" && dialect === "sqlite", "A frozen process may hold SQLite's one write lock.");
    const app = await startKillableApp({ module, dialect, model: thenEcho(calls("flights")) });
    const found = gate();
    app.probe.hold("flights", found);
    const session = await app.session();
    const turn = await session.send("Find flights");
    await app.probe.waitFor("flights");

    app.worker.signal(signal);
    found.open();
    await app.newWorker().start();

    expect((await turn.result()).response).toBe("flights done");
    expect(await reasonsToRetry(app, session)).toEqual(["WORKER_LOST"]);
  },
);

test("a freed step is followed past the polls that a vanished worker left open", async () => {
  const app = await startKillableApp({ module, model: thenEcho(calls("flights")) });
  app.probe.hold("flights", gate());
  await (await app.session()).send("Find flights");
  await app.probe.waitFor("flights");
  await app.worker.kill();
  const [db, temporal] = [await openDatabase(app.settings.databaseUrl), await app.temporal()];
  onTestFinished(() => db.close());
  for (const { workerId } of await listLeases(db)) await endLease(db, workerId);
  const poll = { namespace: "default", taskQueue: { name: app.settings.taskQueue } };
  const identity = `vanished ${markOf(db.deploymentId)}`;
  // They end before Temporal's own timeout would free the step.
  const swallowed = [1, 2].map(() =>
    temporal.withDeadline(Date.now() + 35_000, () =>
      temporal.workflowService.pollActivityTaskQueue({ ...poll, identity }),
    ),
  );
  const stop = new AbortController();
  onTestFinished(() => stop.abort());

  freeAllSteps(db, temporal, stop.signal).catch(() => {});

  expect((await Promise.all(swallowed)).map(({ activityType }) => activityType?.name)).toEqual(["runTool", "runTool"]);
});

test("after an outage, a worker renews at once, and gives others time to get their locks back", async () => {
  const db = await openDatabase(freshDatabaseUrl());
  onTestFinished(() => db.close());
  await renewLease(db, "slow to return", []);
  db.presence.forget("slow to return");
  const statements = vi.spyOn(db, "express").mockRejectedValueOnce(new Error("The database is away."));
  const kinds = () => statements.mock.calls.map(([kind]) => kind);
  const [lease, onLost] = [new Lease(db, "first back", new Set()), vi.fn()];

  lease.keep(onLost);
  await expect.poll(() => kinds().filter((kind) => kind === "read").length, { timeout: 30_000 }).toBeGreaterThan(4);
  await lease.end();

  expect(kinds().slice(0, 3)).toEqual(["write", "write", "read"]);
  expect(onLost).not.toHaveBeenCalled();
});

test("a step that is lost on its way to a living worker is tried again", async () => {
  let attempts = 0;
  const lost = gate();
  const execute = (input, next) => (++attempts === 1 ? lost : next(input));
  const activityInterceptors = [({ info }) => (info.activityType === "callModel" ? { inbound: { execute } } : {})];
  const app = await startApp({ model: ["Hello."], everloop: { activityInterceptors } });
  const session = await app.session();

  const { response } = await session.processMessage("Hi").finally(() => lost.open());

  expect(response).toBe("Hello.");
  await expect.poll(() => reasonsToRetry(app, session), { timeout: 60_000 }).toEqual(["WORKER_LOST"]);
});
