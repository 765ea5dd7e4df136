import { existsSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Name } from "../entrants.ts";
import { type Bench, Rig } from "../rig.ts";
import { openWorkflows } from "../servers.ts";
import { times } from "../statistics.ts";

/** CPU is in percent of one core. */
export type IdleResults = Partial<
  Record<Name, { openWorkflows: number; rssBytes: number; workerCpu: number; serverCpu: number }>
>;

const SENDERS = 20;
const TICK_MS = 10;

/** Known only on Linux. */
function cpuMsOf(pid: number | undefined): number {
  if (!existsSync(`/proc/${pid}/stat`)) return Number.NaN;
  const afterName = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1) as string;
  const [user, system] = afterName.split(" ").slice(11);
  return (Number(user) + Number(system)) * TICK_MS;
}

export async function idle(bench: Bench): Promise<IdleResults> {
  if (!bench.names.includes("everloop")) return {};
  const { sessions, settleMs, watchMs } = bench.sizes.idle;
  await using rig = new Rig(bench);
  const worker = await rig.enter("everloop");
  const sender = await rig.readerOf(worker);
  let opened = 0;
  await Promise.all(
    times(SENDERS, async () => {
      while (opened < sessions) await sender.call("greet", `idle-${opened++}`);
    }),
  );
  await sender.stop();
  await delay(settleMs);

  const pid = rig.temporals.tuned?.pid;
  const [before, serverBefore] = [await worker.child.call("usage"), cpuMsOf(pid)];
  await delay(watchMs);
  const [after, serverAfter] = [await worker.child.call("usage"), cpuMsOf(pid)];
  const percent = (cpuMs: number): number => (100 * cpuMs) / (after.at - before.at);
  return {
    everloop: {
      openWorkflows: await openWorkflows(worker.setting.temporalAddress as string),
      rssBytes: after.rssBytes,
      workerCpu: percent(after.cpuMs - before.cpuMs),
      serverCpu: percent(serverAfter - serverBefore),
    },
  };
}
