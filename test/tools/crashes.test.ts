import type { Turn } from "everloop";
import { expect, test } from "vitest";
import { eventOf, startKillableApp } from "../support/app.js";
import { expectAllToEnd, pidsIn } from "./processes.js";
import { asking, obedient, resultIn, use } from "./session-calls.js";

const module = new URL("./worker-app.ts", import.meta.url);

test("after a kill, a to-do, a fact and a reminder each exist once, and a command is ended and not run again", async () => {
  const app = await startKillableApp({ module, model: obedient });
  const session = await app.session();
  const saving = ["add_todo", "remember", "set_reminder"];
  for (const tool of saving) app.probe.hold(tool);
  const turn = await session.send(
    asking(
      ["agent", { task: "go" }],
      ["add_todo", { title: "Milk" }],
      ["remember", { fact: "Ann drinks tea." }],
      ["set_reminder", { text: "Renew", after: { months: 6 } }],
    ),
  );
  const pids = pidsIn((await eventOf(turn, "tool.progressed")).text);
  await Promise.all(saving.map((tool) => app.probe.waitFor(tool)));

  await app.worker.kill();
  await expectAllToEnd(pids);
  await app.worker.start();

  expect(resultIn(await turn.result())).toMatch(/unknown/);
  expect(saving.map((tool) => app.probe.seen(tool).length)).toEqual([2, 2, 2]);
  expect(await use(session, "list_todos")).toMatchObject([{ title: "Milk" }]);
  expect(await use(session, "list_reminders")).toMatchObject([{ text: "Renew" }]);
  expect(await session.memory.list({ filter: { kind: "fact" } })).toMatchObject([{ content: "Ann drinks tea." }]);
});

test("a reminder fires once across a rollover and a restart", async () => {
  const app = await startKillableApp({ module, model: obedient });
  const session = await app.session();
  const workflow = (await app.temporal()).workflow.getHandle(`session/${session.id}`);
  const rollOver = async () => {
    const { runId } = await workflow.describe();
    await workflow.signal("rollOver");
    await expect.poll(async () => (await workflow.describe()).runId, { timeout: 60_000 }).not.toBe(runId);
  };

  // On a slow machine the reminder is due before the kill, which proves nothing: then a later one is tried.
  async function outliveRunAndWorker(seconds: number): Promise<Turn> {
    const { id } = await use(session, "set_reminder", { text: `After ${seconds} s`, after: { seconds } });
    await rollOver();
    await app.worker.kill();
    const { status } = await session.turn(id).info();
    await app.worker.start();
    return status === "scheduled" ? session.turn(id) : outliveRunAndWorker(seconds * 3);
  }

  const reminder = await outliveRunAndWorker(4);

  expect((await reminder.result()).response).toMatch(/^Heard: \[Reminder\] After/);
  const { message, dueAt, finishedAt } = await reminder.info();
  expect(Date.parse(`${finishedAt}`)).toBeGreaterThanOrEqual(Date.parse(`${dueAt}`));
  await rollOver();
  expect(await use(session, "list_reminders")).toEqual([]);
  expect(app.model.requests.filter(({ userText }) => userText === message)).toHaveLength(1);
});
